#pragma once

#include <cstring>
#include <limits>

#include "kernels/kernels.hpp"
#include "kernels/lanes.hpp"

namespace samebit::kernels {

SAMEBIT_INLINE void copy_element(float* to, const float* from) { std::memcpy(to, from, sizeof(float)); }

/// to[column * to_stride + row] = from[row * from_stride + column].
template <class S>
void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows,
               int64_t columns) {
  constexpr int kLanes = S::kLanes;
  // Walks a strip of rows at a time, so that both sides use whole cache lines while they are in L1.
  constexpr int64_t kStrip = 64;
  for (int64_t strip = 0; strip < rows; strip += kStrip) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t width = columns - column;
      for (int64_t row = strip; row < std::min(rows, strip + kStrip); row += kLanes) {
        const int64_t height = rows - row;
        const Partial<S> read(width);
        const Partial<S> written(height);
        typename S::V block[kLanes];
        SAMEBIT_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          block[i] = i < height ? read.load(from + (row + i) * from_stride + column) : typename S::V(0.0F);
        }
        S::transpose(block);
        SAMEBIT_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          if (i < width) written.store(to + (column + i) * to_stride + row, block[i]);
        }
      }
    }
  }
}

template <class S>
void copy(Pixels output, Pixels input, int64_t pixels, int64_t channels) {
  if (output.channel_stride == 1 && (input.channel_stride == 0 || input.channel_stride == 1)) {
    if (output.pixel_stride == channels && input.pixel_stride == channels * input.channel_stride) {
      channels *= pixels;
      pixels = 1;
    }
    for (int64_t p = 0; p < pixels; ++p) {
      float* to = output.data + p * output.pixel_stride;
      const float* from = input.data + p * input.pixel_stride;
      if (input.channel_stride == 1) {
        copy_floats<S>(to, from, channels);
      } else {
        fill_floats<S>(to, typename S::V(*from), channels);
      }
    }
  } else if (output.channel_stride == 1 && input.pixel_stride == 1) {
    transpose<S>(output.data, output.pixel_stride, input.data, input.channel_stride, channels, pixels);
  } else if (output.pixel_stride == 1 && input.channel_stride == 1) {
    transpose<S>(output.data, output.channel_stride, input.data, input.pixel_stride, pixels, channels);
  } else {
    for (int64_t p = 0; p < pixels; ++p) {
      for (int64_t c = 0; c < channels; ++c)
        copy_element(advance(output, p, c).data, advance(input, p, c).data);
    }
  }
}

template <class S>
void gather_channels(Pixels output, Pixels input, int64_t pixels, int64_t channels, const int32_t* index) {
  constexpr int kPixels = 4;  // Each index is loaded once for this many.
  int64_t p = 0;
  for (; p + kPixels <= pixels; p += kPixels) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t from = index[c];
      SAMEBIT_UNROLL
      for (int i = 0; i < kPixels; ++i)
        copy_element(advance(output, p + i).data + c, advance(input, p + i).data + from);
    }
  }
  for (; p < pixels; ++p) {
    for (int64_t c = 0; c < channels; ++c)
      copy_element(advance(output, p).data + c, advance(input, p).data + index[c]);
  }
}

template <class S>
void canonicalize_nans(float* data, int64_t count) {
  const typename S::V canonical = S::from_bits(typename S::Int(0x7FC00000));
  for_each_vector<S>(count, [=](int64_t i, auto lanes) {
    const auto x = lanes.load(data + i);
    if (S::any(S::is_nan(x))) lanes.store(data + i, S::select(S::is_nan(x), canonical, x));
  });
}

}  // namespace samebit::kernels
