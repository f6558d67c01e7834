#pragma once

#include <cstddef>
#include <cstdint>

// Code here is also compiled with each instruction set's flags. It is always inlined, so that the linker
// cannot hand an AVX-512 copy of it to a caller on an older CPU.
#include "kernels/parts.hpp"

namespace samebit::kernels {

[[gnu::always_inline]] constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
[[gnu::always_inline]] constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  [[gnu::always_inline]] int64_t size() const { return end - begin; }
};

/// A line of pixels. Strides are in elements, and 0 repeats one.
struct Pixels {
  float* data;
  int64_t pixel_stride;
  int64_t channel_stride;
};

/// How memory holds the numbers that kernels work on as floats. Writing to any but the first rounds them.
enum class Format : uint8_t {
  kFloat,
  kRounded,  ///< fp16 numbers, in 32 bits.
  kHalf,
  kUint8,  ///< This and the next saturate, and a NaN becomes 0.
  kInt8,
};

[[gnu::always_inline]] constexpr bool is_byte(Format format) { return kHasBytes && format >= Format::kUint8; }

[[gnu::always_inline]] constexpr int64_t bytes_of(Format format) {
  switch (format) {
    case Format::kFloat:
    case Format::kRounded: return 4;
    case Format::kHalf: return 2;
    case Format::kUint8:
    case Format::kInt8: return 1;
  }
  __builtin_unreachable();
}

/// Pixels of any format.
struct Line {
  void* data;
  int64_t pixel_stride;
  int64_t channel_stride;
  Format format = Format::kFloat;

  [[gnu::always_inline]] Line moved(int64_t pixels, int64_t channels) const {
    const int64_t offset = (pixels * pixel_stride + channels * channel_stride) * bytes_of(format);
    return {static_cast<std::byte*>(data) + offset, pixel_stride, channel_stride, format};
  }
  [[gnu::always_inline]] Pixels floats() const {
    return {static_cast<float*>(data), pixel_stride, channel_stride};
  }

  [[gnu::always_inline]] bool is_planar() const { return channel_stride != 1 && pixel_stride == 1; }
  /// Floats with no gaps, that are planar if this line is.
  [[gnu::always_inline]] Line dense_like(void* memory, int64_t pixels, int64_t channels) const {
    return is_planar() ? Line{memory, 1, pixels} : Line{memory, channels, 1};
  }
};

inline constexpr int64_t kNoRing = INT64_MAX;

/// Rows of pixels. Between layers that run band by band, only the latest `ring` rows exist.
struct Image {
  void* data = nullptr;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
  int64_t channel_stride = 0;
  int64_t ring = kNoRing;
  Format format = Format::kFloat;

  /// Rows are counted in 31 bits, and a narrow division is the quicker one.
  [[gnu::always_inline]] int64_t slot(int64_t y) const {
    return y < ring ? y : static_cast<uint32_t>(y) % static_cast<uint32_t>(ring);
  }

  template <class T = float>
  [[gnu::always_inline]] T* row(int64_t y) const {
    return static_cast<T*>(data) + slot(y) * row_stride;
  }

  [[gnu::always_inline]] Pixels pixels(int64_t y) const { return {row(y), pixel_stride, channel_stride}; }

  [[gnu::always_inline]] std::byte* address(int64_t y) const {
    return static_cast<std::byte*>(data) + slot(y) * row_stride * bytes_of(format);
  }
  [[gnu::always_inline]] Line line(int64_t y) const {
    return {address(y), pixel_stride, channel_stride, format};
  }

  /// Where the rows from `y` on stop being one evenly spaced line of pixels; at most `limit`.
  [[gnu::always_inline]] int64_t line_end(int64_t y, int64_t limit, int64_t width) const {
    if (row_stride != width * pixel_stride) return y + 1;
    const int64_t room = ring - slot(y);
    return room < limit - y ? y + room : limit;
  }
};

}  // namespace samebit::kernels
