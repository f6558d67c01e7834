#pragma once

#include <utility>

#include "kernels/copy/copy.hpp"
#include "kernels/half.hpp"
#include "kernels/simd/bytes.hpp"

/// Copies that widen, narrow or round on the way.
namespace samebit::kernels {

SAMEBIT_INLINE bool holds_floats(const Line& line) { return bytes_of(line.format) == sizeof(float); }

template <class S>
SAMEBIT_INLINE void round_floats(float* to, const float* from, int64_t count) {
  map_vectors<S>(to, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
    return S::round_to_half(lanes.load(from + i));
  });
}

/// Between two float32 lines, it rounds.
template <class S, class To, class From>
void convert_pixels(Line output, Line input, int64_t pixels, int64_t channels) {
  const auto convert_run = [&](To* to, const From* from, int64_t count) SAMEBIT_INLINE_LAMBDA {
    if constexpr (sizeof(To) == 1 && sizeof(From) == 1) {
      copy_bytes<S>(to, from, count);
    } else if constexpr (sizeof(To) == 1) {
      map_to_bytes<S>(to, output.format, count,
                      [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA { return lanes.load(from + i); });
    } else if constexpr (sizeof(From) == 1) {
      map_vectors<S>(to, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
        return load_bytes<S>(from + i, lanes);
      });
    } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, float>) {
      round_floats<S>(to, from, count);
    } else if constexpr (std::is_same_v<To, From>) {
      std::memmove(to, from, count * sizeof(To));
    } else {
      copy_floats<S>(to, from, count);
    }
  };
  const int64_t run = output.channel_stride == 1 && input.channel_stride == 1 ? channels : 1;
  for (int64_t c = 0; c < channels; c += run) {
    To* to = static_cast<To*>(output.data) + c * output.channel_stride;
    const From* from = static_cast<const From*>(input.data) + c * input.channel_stride;
    for (int64_t p = 0; p < pixels; ++p)
      convert_run(to + p * output.pixel_stride, from + p * input.pixel_stride, run);
  }
}

/// In vectors only if the lines are contiguous along the same axis.
template <class S>
void convert_alike(Line output, Line input, int64_t pixels, int64_t channels) {
  if (output.is_planar() && input.is_planar()) {
    std::swap(output.pixel_stride, output.channel_stride);
    std::swap(input.pixel_stride, input.channel_stride);
    std::swap(pixels, channels);
  }
  if (output.pixel_stride == channels * output.channel_stride &&
      input.pixel_stride == channels * input.channel_stride) {
    channels *= std::exchange(pixels, 1);
  }
  if (is_byte(output.format) || is_byte(input.format)) {
    const auto run = !is_byte(input.format)          ? convert_pixels<S, uint8_t, float>
                     : is_byte(output.format)        ? convert_pixels<S, uint8_t, uint8_t>
                     : input.format == Format::kInt8 ? convert_pixels<S, float, int8_t>
                                                     : convert_pixels<S, float, uint8_t>;
    return run(output, input, pixels, channels);
  }
  const auto run = with_element(output.format, [&]<class To>(To) {
    return with_element(input.format, []<class From>(From) { return &convert_pixels<S, To, From>; });
  });
  run(output, input, pixels, channels);
}

/// Changes the layout in float32, a block at a time, between buffers that stay in L1.
template <class S>
[[gnu::noinline]] void convert_across(Line output, Line input, int64_t pixels, int64_t channels) {
  constexpr int64_t kFloats = 2048;
  constexpr int64_t kMaxWidth = 64;
  alignas(64) float widened[kFloats];
  alignas(64) float arranged[kFloats];
  const int64_t block_pixels = kFloats / std::min(channels, kMaxWidth) / kMaxLanes * kMaxLanes;
  for (int64_t p = 0; p < pixels; p += block_pixels) {
    for (int64_t c = 0; c < channels; c += kMaxWidth) {
      const int64_t height = std::min(block_pixels, pixels - p);
      const int64_t width = std::min(kMaxWidth, channels - c);
      Line from = input.moved(p, c);
      if (!holds_floats(from)) {
        // An element that repeats is widened once.
        const int64_t distinct_height = from.pixel_stride == 0 ? 1 : height;
        const int64_t distinct_width = from.channel_stride == 0 ? 1 : width;
        const Line wide = from.dense_like(widened, distinct_height, distinct_width);
        convert_alike<S>(wide, from, distinct_height, distinct_width);
        from = {widened, from.pixel_stride == 0 ? 0 : wide.pixel_stride,
                from.channel_stride == 0 ? 0 : wide.channel_stride};
      }
      const Line to = output.moved(p, c);
      const Line wide = holds_floats(to) ? to : to.dense_like(arranged, height, width);
      copy<S>(wide.floats(), from.floats(), height, width);
      if (!holds_floats(to) || input.format == Format::kFloat) convert_alike<S>(to, wide, height, width);
    }
  }
}

template <class S>
void convert(const Line& output, const Line& input, int64_t pixels, int64_t channels) {
  const bool rounds = output.format == Format::kRounded && input.format == Format::kFloat;
  if constexpr (S::kLanes > 1) {
    // The planes of a picture, on their way into a model.
    if (rounds && input.is_planar() && channels == 3 && output.pixel_stride == 3 &&
        output.channel_stride == 1 && pixels >= S::kLanes) {
      return transpose_thin<S, 3, true, true>(output.floats().data, input.floats().data, input.channel_stride,
                                              pixels);
    }
  }
  if (output.format == Format::kHalf && output.channel_stride == 1 && holds_floats(input) &&
      input.pixel_stride == 0 && input.channel_stride == 0) {
    // One number throughout, as in padding.
    for (int64_t p = 0; p < pixels; ++p) {
      fill_floats<S>(static_cast<Half*>(output.moved(p, 0).data), typename S::V(*input.floats().data),
                     channels);
    }
  } else if (holds_floats(output) && holds_floats(input) && !rounds) {
    copy<S>(output.floats(), input.floats(), pixels, channels);
  } else if ((output.channel_stride == 1 && input.channel_stride == 1) ||
             (output.is_planar() && input.is_planar())) {
    convert_alike<S>(output, input, pixels, channels);
  } else {
    convert_across<S>(output, input, pixels, channels);
  }
}

}  // namespace samebit::kernels
