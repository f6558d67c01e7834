#pragma once

#include <type_traits>
#include <utility>

#include "kernels/half.hpp"
#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

/// Nearest and linear resizing: first along x, into two rows that are kept while outputs need them, then
/// along y.
namespace samebit::kernels {

template <class S, bool kRounds = false>
SAMEBIT_INLINE void blend(auto* to, const auto* a, const auto* b, const float* weights, int64_t count) {
  const typename S::V first(weights[0]);
  const typename S::V second(weights[1]);
  map_vectors<S>(to, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
    const auto x = S::fma(lanes.load(b + i), second, lanes.load(a + i) * first);
    return kRounds ? S::round_to_half(x) : x;
  });
}

template <class S>
void resize_row(const Resize& resize, float* to, int64_t to_stride, const auto* from, int64_t from_stride) {
  const ResizeAxis across = resize.x;
  const int64_t channels = resize.channels;
  if (!across.weight) {
    for (int64_t x = 0; x < across.output; ++x, to += to_stride) {
      copy_floats<S>(to, from + across.index[x] * from_stride, channels);
    }
    return;
  }
  int64_t x = 0;
  if (to_stride == channels && from_stride == channels && channels % S::kLanes != 0) {
    // A pixel's last vector runs on into the next pixels, as long as there are any.
    const int64_t whole = round_up(channels, S::kLanes);
    const int64_t reach = divide_up(whole, channels);
    const int64_t inputs = across.index[2 * across.output - 1] + 1;
    for (; x + reach <= across.output && across.index[2 * x + 1] + reach <= inputs; ++x, to += to_stride) {
      const int64_t* index = across.index + 2 * x;
      blend<S>(to, from + index[0] * from_stride, from + index[1] * from_stride, across.weight + 2 * x,
               whole);
    }
  }
  for (; x < across.output; ++x, to += to_stride) {
    const int64_t* index = across.index + 2 * x;
    blend<S>(to, from + index[0] * from_stride, from + index[1] * from_stride, across.weight + 2 * x,
             channels);
  }
}

template <class S>
void resize_thin_row(const Resize& resize, float* to, const auto* from) {
  const LaneTaps* taps = resize.lane_taps;
  const int64_t* offsets = resize.lane_offsets;
  for (const float* end = to + resize.x.output * resize.channels; to < end;
       to += S::kLanes, taps += 2, offsets += 2) {
    const auto tap = [&](int i) SAMEBIT_INLINE_LAMBDA {
      return S::permute(S::load(from + offsets[i]), S::load(taps[i].lane));
    };
    S::store(to, S::fma(tap(1), S::load(taps[1].weight), tap(0) * S::load(taps[0].weight)));
  }
}

template <class S>
void resize(const Resize& resize, const Image& output, const Image& input, Range rows, float* scratch) {
  if (!resize.y.weight) {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      resize_row<S>(resize, output.row(y), output.pixel_stride, input.row(resize.y.index[y]),
                    input.pixel_stride);
    }
    return;
  }

  const int64_t channels = resize.channels;
  const int64_t floats = resize.x.output * channels;
  float* kept[2] = {scratch, scratch + (floats + kMaxLanes - 1) / kMaxLanes * kMaxLanes};
  int64_t kept_row[2] = {-1, -1};
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const int64_t* index = resize.y.index + 2 * y;
    if (kept_row[0] != index[0] && kept_row[1] == index[0]) {
      std::swap(kept[0], kept[1]);
      std::swap(kept_row[0], kept_row[1]);
    }
    const int last = index[0] == index[1] ? 0 : 1;
    for (int i = 0; i <= last; ++i) {
      if (kept_row[i] == index[i]) continue;
      with_element(input.format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
        const T* from = input.row<T>(index[i]);
        resize.lane_taps ? resize_thin_row<S>(resize, kept[i], from)
                         : resize_row<S>(resize, kept[i], channels, from, input.pixel_stride);
      });
      kept_row[i] = index[i];
    }
    const int64_t length = output.pixel_stride == channels ? floats : channels;
    const auto blend_row = [&](auto* to, auto rounds) SAMEBIT_INLINE_LAMBDA {
      for (int64_t i = 0; i < floats; i += length, to += output.pixel_stride) {
        blend<S, decltype(rounds)::value>(to, kept[0] + i, kept[last] + i, resize.y.weight + 2 * y, length);
      }
    };
    switch (output.format) {
      case Format::kFloat: blend_row(output.row(y), std::false_type{}); break;
      case Format::kRounded: blend_row(output.row(y), std::true_type{}); break;
      case Format::kHalf: blend_row(output.row<Half>(y), std::false_type{}); break;
      case Format::kUint8:
      case Format::kInt8: __builtin_unreachable();
    }
  }
}

}  // namespace samebit::kernels
