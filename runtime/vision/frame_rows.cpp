#include "runtime/vision/frame_rows.hpp"

#include <algorithm>

#include "runtime/vision/checks.hpp"

namespace samebit::frames {
namespace {

/// From the shares of red and blue in luma.
constexpr kernels::YuvMatrix yuv_matrix(double red, double blue, bool full) {
  const double green = 1 - red - blue;
  const double red_v = 2 * (1 - red) * (full ? 1 : 255.0 / 224);
  const double blue_u = 2 * (1 - blue) * (full ? 1 : 255.0 / 224);
  return {full ? 0.0F : 16.0F,
          static_cast<float>(full ? 1 : 255.0 / 219),
          static_cast<float>(red_v),
          static_cast<float>(-blue_u * blue / green),
          static_cast<float>(-red_v * red / green),
          static_cast<float>(blue_u)};
}

/// In the order of YuvEncoding.
constexpr kernels::YuvMatrix kMatrices[] = {yuv_matrix(0.299, 0.114, false), yuv_matrix(0.299, 0.114, true),
                                            yuv_matrix(0.2126, 0.0722, false),
                                            yuv_matrix(0.2126, 0.0722, true)};
/// In the order of PixelFormat.
constexpr uint8_t kPixelBytes[] = {3, 3, 4, 4, 1, 1, 1};

}  // namespace

FrameRows::Plane::Plane(const char* name, std::span<const uint8_t> bytes, size_t length, size_t step,
                        int rows)
    : data(bytes.data()), row_bytes(length), stride(step) {
  expect(stride >= row_bytes, "the stride of {} is {} bytes, but a row has {}", name, stride, row_bytes);
  const size_t size = data == nullptr ? 0 : bytes.size();
  expect(size >= row_bytes && (size - row_bytes) / stride >= static_cast<size_t>(rows - 1),
         "there are {} bytes for {}, too few for {} rows of {} at a stride of {}", size, name, rows,
         row_bytes, stride);
}

const uint8_t* FrameRows::Plane::row(int64_t y) {
  const uint8_t* start = data + y * stride;
  if (row_bytes >= sizeof(spare)) return start;
  std::copy_n(start, row_bytes, spare);
  return spare;
}

int32_t FrameRows::Plane::last_word() const { return std::max(static_cast<int32_t>(row_bytes) - 4, 0); }

FrameRows::FrameRows(const Frame& frame) {
  using enum PixelFormat;
  check_choice("pixel format", frame.format, kNv21);
  check_choice("YUV encoding", frame.encoding, YuvEncoding::kBt709Full);
  check_size("the frame", frame.width, frame.height);
  row_.pixel_bytes = kPixelBytes[static_cast<int>(frame.format)];
  row_.swapped = frame.format == kBgr || frame.format == kBgra || frame.format == kNv21;
  row_.matrix = kMatrices[static_cast<int>(frame.encoding)];

  const size_t length = static_cast<size_t>(frame.width) * row_.pixel_bytes;
  const size_t stride = frame.stride == 0 ? length : frame.stride;
  pixels_ = Plane("the frame's pixels", frame.pixels, length, stride, frame.height);
  row_.last_word = pixels_.last_word();
  if (frame.format != kNv12 && frame.format != kNv21) return;

  std::span<const uint8_t> chroma = frame.chroma;
  if (chroma.data() == nullptr && stride <= frame.pixels.size() / frame.height)
    chroma = frame.pixels.subspan(stride * frame.height);
  const size_t pairs = length + length % 2;
  chroma_ =
      Plane("the frame's chroma", chroma, pairs,
            frame.chroma_stride == 0 ? std::max(stride, pairs) : frame.chroma_stride, (frame.height + 1) / 2);
  row_.last_chroma_word = chroma_.last_word();
}

const kernels::PixelRow& FrameRows::at(int64_t y) {
  row_.pixels = pixels_.row(y);
  if (chroma_.data != nullptr) row_.chroma = chroma_.row(y / 2);
  return row_;
}

}  // namespace samebit::frames
