#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "converter/convert.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "samebit/model.hpp"

namespace samebit {

/// Refuses to write over the ONNX model, or over what is named like another.
void check_output_path(const std::string& onnx_path, const std::string& output_path);

/// A converted model, whose file appears when it is committed.
struct ConvertedFile {
  Conversion conversion;
  size_t bytes;
  AtomicFile file;
};
ConvertedFile convert_to_file(const std::string& onnx_path, const std::string& output_path,
                              const ConvertOptions& options);

/// Opens a .sbit file within the current limits. If it is a file of another kind, the failure says which.
Model open_model(const std::string& path);

/// A conversion as a model in memory, which no longer needs the ONNX file.
Model model_of(Conversion conversion, std::vector<std::string>& warnings);

/// Opens a .sbit file, or converts an ONNX file in memory with the default options.
Model open_or_convert(const std::string& path, std::vector<std::string>& warnings);
/// The same for the contents of either, which are copied.
Model open_or_convert(std::span<const std::byte> bytes, std::vector<std::string>& warnings);

}  // namespace samebit
