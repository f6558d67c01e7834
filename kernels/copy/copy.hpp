#pragma once

#include <cstring>
#include <utility>

#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

namespace samebit::kernels {

SAMEBIT_INLINE void copy_element(float* to, const float* from) { std::memcpy(to, from, sizeof(float)); }

/// Up to a vector's worth of rows and of columns. Out of line, or GCC keeps all 32 addresses on the stack.
template <class S, bool kWhole>
[[gnu::noinline]] void transpose_block(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                                       int64_t rows, int64_t columns) {
  const Partial<S> read(kWhole ? S::kLanes : columns);
  const Partial<S> written(kWhole ? S::kLanes : rows);
  typename S::V block[S::kLanes];
  SAMEBIT_UNROLL
  for (int i = 0; i < S::kLanes; ++i) {
    block[i] = read.load(from);
    from += kWhole || i + 1 < rows ? from_stride : 0;
  }
  S::transpose(block);
  SAMEBIT_UNROLL
  for (int i = 0; i < S::kLanes; ++i, to += to_stride) {
    if (kWhole || i < columns) written.store(to, block[i]);
  }
}

/// to[column * to_stride + row] = from[row * from_stride + column].
template <class S>
void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows,
               int64_t columns) {
  // Walks a strip of rows at a time, so that both sides use whole cache lines while they are in L1.
  constexpr int64_t kStrip = 64;
  for (int64_t strip = 0; strip < rows; strip += kStrip) {
    for (int64_t column = 0; column < columns; column += S::kLanes) {
      for (int64_t row = strip; row < std::min(rows, strip + kStrip); row += S::kLanes) {
        const bool whole = S::kLanes == 1 || (rows - row >= S::kLanes && columns - column >= S::kLanes);
        (whole ? transpose_block<S, true>
               : transpose_block<S, false>)(to + column * to_stride + row, to_stride,
                                            from + row * from_stride + column, from_stride, rows - row,
                                            columns - column);
      }
    }
  }
}

/// Lane `i` of vector `vector` comes from this position in the kCount vectors before.
template <int kLanes, int kCount, bool kInterleave>
constexpr int source_position(int vector, int i) {
  const int position = vector * kLanes + i;
  return kInterleave ? position % kCount * kLanes + position / kCount : i * kCount + vector;
}

/// Builds one vector of the result, taking the lanes that each source from kSource on has for it.
template <class S, int kCount, bool kInterleave, int kVector, int kSource = 1, int... kLane>
SAMEBIT_INLINE typename S::V shuffled(const typename S::V* sources, typename S::V result,
                                      std::integer_sequence<int, kLane...> lanes) {
  if constexpr (kSource == kCount) {
    return result;
  } else {
    constexpr auto kPick = [](int i) {
      const int position = source_position<S::kLanes, kCount, kInterleave>(kVector, i);
      if (position / S::kLanes == kSource) return S::kLanes + position % S::kLanes;
      return kSource == 1 ? position % S::kLanes : i;
    };
    return shuffled<S, kCount, kInterleave, kVector, kSource + 1>(
        sources, __builtin_shufflevector(result.data, sources[kSource].data, kPick(kLane)...), lanes);
  }
}

/// Converts between kCount planes and dense pixels of kCount channels, for which a square transposition
/// would be mostly idle. There is at least one vector of pixels.
template <class S, int kCount, bool kInterleave, bool kRounds = false>
void transpose_thin(float* to, const float* from, int64_t plane_stride, int64_t pixels) {
  const int64_t to_step = kInterleave ? S::kLanes : plane_stride;
  const int64_t from_step = kInterleave ? plane_stride : S::kLanes;
  for (int64_t next = 0; next < pixels; next += S::kLanes) {
    const int64_t p = std::min(next, pixels - S::kLanes);
    typename S::V sources[kCount];
    SAMEBIT_UNROLL
    for (int v = 0; v < kCount; ++v) {
      sources[v] = S::load(from + (kInterleave ? p : p * kCount) + v * from_step);
      if constexpr (kRounds) sources[v] = S::round_to_half(sources[v]);
    }
    [&]<int... kVector>(std::integer_sequence<int, kVector...>) SAMEBIT_INLINE_LAMBDA {
      (S::store(to + (kInterleave ? p * kCount : p) + kVector * to_step,
                shuffled<S, kCount, kInterleave, kVector>(sources, sources[0],
                                                          std::make_integer_sequence<int, S::kLanes>{})),
       ...);
    }
    (std::make_integer_sequence<int, kCount>{});
  }
}

/// Between planes and pixels, in the direction that kInterleave gives.
template <class S, bool kInterleave>
void change_layout(Pixels output, Pixels input, int64_t pixels, int64_t channels) {
  const int64_t plane_stride = (kInterleave ? input : output).channel_stride;
  const int64_t pixel_stride = (kInterleave ? output : input).pixel_stride;
  if constexpr (S::kLanes > 1) {
    if (pixel_stride == channels && pixels >= S::kLanes) {
      if (channels == 2)
        return transpose_thin<S, 2, kInterleave>(output.data, input.data, plane_stride, pixels);
      if (channels == 3)
        return transpose_thin<S, 3, kInterleave>(output.data, input.data, plane_stride, pixels);
      if (channels == 4)
        return transpose_thin<S, 4, kInterleave>(output.data, input.data, plane_stride, pixels);
    }
  }
  if (kInterleave) {
    transpose<S>(output.data, pixel_stride, input.data, plane_stride, channels, pixels);
  } else {
    transpose<S>(output.data, plane_stride, input.data, pixel_stride, pixels, channels);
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
    change_layout<S, true>(output, input, pixels, channels);
  } else if (output.pixel_stride == 1 && input.channel_stride == 1) {
    change_layout<S, false>(output, input, pixels, channels);
  } else {
    for (int64_t p = 0; p < pixels; ++p) {
      for (int64_t c = 0; c < channels; ++c)
        copy_element(advance(output, p, c).data, advance(input, p, c).data);
    }
  }
}

template <class S>
void canonicalize_nans(float* data, int64_t count) {
  const typename S::V canonical = S::from_bits(typename S::Int(0x7FC00000));
  // A sum is NaN if any of its terms is, and seldom otherwise.
  constexpr int64_t kBlock = 16 * S::kLanes;
  for (int64_t first = 0; first < count; first += kBlock) {
    float* block = data + first;
    if (count - first >= kBlock) {
      typename S::V sums[4];
      SAMEBIT_UNROLL
      for (int v = 0; v < 16; ++v)
        sums[v % 4] = v < 4 ? S::load(block + v * S::kLanes) : sums[v % 4] + S::load(block + v * S::kLanes);
      if (!S::any(S::is_nan((sums[0] + sums[1]) + (sums[2] + sums[3])))) continue;
    }
    for_each_vector<S>(std::min(count - first, kBlock), [&](int64_t i, auto lanes) {
      const auto x = lanes.load(block + i);
      if (S::any(S::is_nan(x))) lanes.store(block + i, S::select(S::is_nan(x), canonical, x));
    });
  }
}

}  // namespace samebit::kernels
