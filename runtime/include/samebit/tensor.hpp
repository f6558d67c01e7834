#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace samebit {

/// The numbers are stored in model files. A kBool element is one byte, 0 or 1.
enum class DataType : uint8_t {
  kFloat32,
  kFloat16,
  kFloat64,
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
};

/// Bytes per element.
size_t size_of(DataType type);
/// NumPy's name for the type, such as "float32".
const char* name_of(DataType type);

/// A dense, row-major tensor in memory that someone else owns. `data` is aligned to its element type.
struct TensorView {
  DataType type = DataType::kFloat32;
  std::span<const int64_t> shape;
  const void* data = nullptr;
};

/// An extent that is not fixed until the model runs.
inline constexpr int64_t kDynamic = -1;

/// How a picture becomes an input: (pixel - mean) / std, with pixels in 0..255.
struct ImageFormat {
  /// Per channel, in the model's channel order. Both are empty if the file records no normalisation.
  std::vector<float> mean;
  std::vector<float> std;
  bool bgr = false;
  bool channels_last = false;
};

/// An input or output of a model, with the name, type and layout that it has in the ONNX file.
struct TensorInfo {
  std::string name;
  DataType type = DataType::kFloat32;
  std::optional<std::vector<int64_t>> shape;  ///< Absent where even the rank is not fixed.
  std::optional<ImageFormat> image;           ///< Present on inputs that were converted as pictures.
};

}  // namespace samebit
