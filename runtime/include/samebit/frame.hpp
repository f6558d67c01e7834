#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "samebit/result.hpp"
#include "samebit/session.hpp"
#include "samebit/tensor.hpp"

/// From a camera's frame to a model's input, with the same bits on every device.
namespace samebit {

/// One byte a channel, in the order of the name. Alpha is ignored.
enum class PixelFormat {
  kRgb,
  kBgr,
  kRgba,
  kBgra,
  kGrey,
  kNv12,  ///< A plane of luma, and one of U, V pairs at half the width and height, rounded up.
  kNv21,  ///< The same with V, U pairs.
};

/// What the bytes of NV12 and NV21 mean. Luma spans 16..235, or 0..255 in the full ranges.
enum class YuvEncoding { kBt601, kBt601Full, kBt709, kBt709Full };

/// Rows of pixels, top first, in memory that someone else owns. Only the pixels are read, never the gaps
/// between rows, and the last row needs none after it.
struct Frame {
  PixelFormat format = PixelFormat::kRgb;
  int width = 0;
  int height = 0;
  std::span<const uint8_t> pixels = {};
  size_t stride = 0;                     ///< Bytes from a row to the next. 0: rows have no gaps.
  std::span<const uint8_t> chroma = {};  ///< Of NV12 and NV21. Null: it is in `pixels`, at height * stride.
  size_t chroma_stride = 0;              ///< 0: as `stride`.
  YuvEncoding encoding = YuvEncoding::kBt601;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

/// In pixels from a picture's top left corner, so the first pixel's centre is (0.5, 0.5).
struct Point {
  float x = 0;
  float y = 0;
};

/// How a frame lies in an input: its `region` was scaled to `placed`. Either may reach beyond its picture.
struct Mapping {
  int frame_width = 0;
  int frame_height = 0;
  int input_width = 0;
  int input_height = 0;
  Rect region;  ///< In the frame's pixels.
  Rect placed;  ///< In the input's pixels.

  Point to_frame(Point in_input) const;
  Point to_input(Point in_frame) const;
};

/// What to do with a picture that does not have the input's size.
enum class Fit {
  kNone,              ///< Refuse it.
  kStretch,           ///< Change its proportions.
  kCrop,              ///< Scale it to cover the input, and keep the centre.
  kLetterbox,         ///< Scale it to lie within the input, and pad both sides.
  kLetterboxTopLeft,  ///< The same, and pad at the right or the bottom.
};

enum class Filter {
  kLinear,     ///< OpenCV's INTER_LINEAR.
  kAntialias,  ///< Pillow's BILINEAR.
  kArea,       ///< OpenCV's INTER_AREA.
  kNearest,    ///< The pixel under each centre.
};

struct FrameOptions {
  Fit fit = Fit::kNone;
  Filter filter = Filter::kLinear;
  std::array<uint8_t, 3> padding = {};  ///< Red, green and blue, before normalisation.
  /// For the input's dynamic extents. 0: what keeps the picture's proportions, or else the picture's own.
  int width = 0;
  int height = 0;
  Isa isa = Isa::kAuto;
  /// Above 0, each dynamic extent becomes a multiple of this. A letterbox then takes `width` and `height` as
  /// the most, and pads only up to the next multiple.
  int multiple = 0;
};

struct Prepared {
  TensorView tensor;  ///< Valid until the preprocessor's next call, or until it is gone.
  Mapping mapping;
};

/// Turns frames into tensors for one input. Use it from one thread at a time.
class Preprocessor {
 public:
  /// `input` is one of Model::inputs(), or a copy with an `image` of your own. A float input needs one with a
  /// mean or a std; an integer input without gets the pixels as they are.
  static Result<Preprocessor> create(const TensorInfo& input, const FrameOptions& options = {});

  Preprocessor(Preprocessor&&) noexcept;
  Preprocessor& operator=(Preprocessor&&) noexcept;
  ~Preprocessor();

  /// Fits `region`, by default the whole frame. What lies outside the frame is padding. Allocates only for
  /// sizes that need more memory than those before.
  Result<Prepared> prepare(const Frame& frame, const std::optional<Rect>& region = std::nullopt);

 private:
  struct State;
  explicit Preprocessor(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace samebit
