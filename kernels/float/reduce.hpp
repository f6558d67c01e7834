#pragma once

#include <limits>

#include "kernels/copy/copy.hpp"
#include "kernels/half.hpp"

/// Reductions along the channels, in the sixteen lanes and the tree that define a sum.
namespace samebit::kernels {

template <class S, Combine kHow>
SAMEBIT_INLINE typename S::V combine(typename S::V a, typename S::V b) {
  if constexpr (kHow == Combine::kSum) return a + b;
  return kHow == Combine::kMax ? S::maximum(a, b) : S::minimum(a, b);
}

/// The value that changes no other.
template <Combine kHow>
inline constexpr float kNeutral = kHow == Combine::kSum   ? -0.0F
                                  : kHow == Combine::kMax ? -std::numeric_limits<float>::infinity()
                                                          : std::numeric_limits<float>::infinity();

/// The sixteen lanes, over contiguous values.
template <class S, Combine kHow>
class LaneSums {
 public:
  using V = typename S::V;

  /// Reduces value(offset, lanes) over `count` floats.
  template <class Value>
  SAMEBIT_INLINE static float reduce(int64_t count, const Value& value) {
    constexpr int kVectors = kSumLanes / S::kLanes;
    V sums[kVectors];
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = V(kNeutral<kHow>);
    int64_t i = 0;
    for (; i + kSumLanes <= count; i += kSumLanes) {
      SAMEBIT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[v] = combine<S, kHow>(sums[v], value(i + v * S::kLanes, Whole<S>{}));
    }
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v, i += S::kLanes) {
      if (i >= count) continue;
      const V with_tail = combine<S, kHow>(sums[v], value(i, Partial<S>(count - i)));
      sums[v] = S::select(S::load(kLaneNumbers) < V(static_cast<float>(count - i)), with_tail, sums[v]);
    }

    SAMEBIT_UNROLL
    for (int half = kVectors / 2; half > 0; half /= 2) {
      SAMEBIT_UNROLL
      for (int v = 0; v < half; ++v) sums[v] = combine<S, kHow>(sums[v], sums[v + half]);
    }
    return S::fold(sums[0], [](V a, V b) SAMEBIT_INLINE_LAMBDA { return combine<S, kHow>(a, b); });
  }

 private:
  static constexpr float kLaneNumbers[kSumLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
};

template <class S, Combine kHow>
float reduce_contiguous(const auto* values, int64_t count) {
  if (count <= kSumBlock) {
    return LaneSums<S, kHow>::reduce(count, [&](int64_t i, auto lanes) { return lanes.load(values + i); });
  }
  int64_t span = kSumBlock;
  while (span * kSumBlock < count) span *= kSumBlock;
  float parts[kSumBlock];
  int64_t used = 0;
  for (int64_t i = 0; i < count; i += span) {
    parts[used++] = reduce_contiguous<S, kHow>(values + i, std::min(span, count - i));
  }
  return reduce_contiguous<S, kHow>(parts, used);
}

template <class S, Combine kHow>
SAMEBIT_INLINE void combine_floats(float* sums, const auto* values, int64_t count) {
  map_vectors<S>(sums, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
    return combine<S, kHow>(lanes.load(sums + i), lanes.load(values + i));
  });
}

/// Reduces `count` planes of `width` floats, `stride` apart, into the start of `sums` [kSumLanes][width].
template <class S, Combine kHow>
void reduce_planes(float* sums, const auto* planes, int64_t stride, int64_t count, int64_t width) {
  // Planes that touch are taken sixteen at a time, which fills the vectors however narrow they are.
  const int64_t together = stride == width ? kSumLanes : 1;
  for (int64_t i = 0; i < count; i += together) {
    float* lanes = sums + i % kSumLanes * width;
    const int64_t floats = std::min(together, count - i) * width;
    if (i < kSumLanes) {
      copy_floats<S>(lanes, planes + i * stride, floats);
    } else {
      combine_floats<S, kHow>(lanes, planes + i * stride, floats);
    }
  }
  for (int64_t half = kSumLanes / 2; half > 0; half /= 2) {
    const int64_t filled = std::min(count - half, half);
    if (filled > 0) combine_floats<S, kHow>(sums, sums + half * width, filled * width);
  }
}

template <class S, Combine kHow, class T>
void reduce_as(Pixels output, const Line& input, int64_t pixels, int64_t channels, float divisor,
               float* scratch) {
  const auto* values = static_cast<const T*>(input.data);
  if (input.channel_stride == 1) {
    for (int64_t p = 0; p < pixels; ++p) {
      const float result = reduce_contiguous<S, kHow>(values + p * input.pixel_stride, channels);
      *advance(output, p).data = divisor == 1 ? result : result / divisor;
    }
    return;
  }
  constexpr int64_t kWidth = kAxisScratch / kSumLanes;
  for (int64_t p = 0; p < pixels; p += kWidth) {
    const int64_t width = std::min(kWidth, pixels - p);
    reduce_planes<S, kHow>(scratch, values + p, input.channel_stride, channels, width);
    for_each_vector<S>(width, [&](int64_t i, auto lanes) {
      const auto result = lanes.load(scratch + i);
      lanes.store(output.data + p + i, divisor == 1 ? result : result / typename S::V(divisor));
    });
  }
}

template <class S, class T>
auto reducer(Combine how) {
  return how == Combine::kSum   ? reduce_as<S, Combine::kSum, T>
         : how == Combine::kMax ? reduce_as<S, Combine::kMax, T>
                                : reduce_as<S, Combine::kMin, T>;
}

template <class S>
void reduce(Combine how, Pixels output, const Line& input, int64_t pixels, int64_t channels, float divisor,
            float* scratch) {
  const auto run = with_element(input.format, [&]<class T>(T) { return reducer<S, T>(how); });
  run(output, input, pixels, channels, divisor, scratch);
}

/// Indices are held as floats, which is exact below 2^24.
template <class S>
void argmax(int64_t* output, Pixels input, int64_t pixels, int64_t channels, float* scratch) {
  using V = typename S::V;
  constexpr int64_t kWidth = 64;
  constexpr int64_t kDepth = kAxisScratch / kWidth - 2;
  float* best = scratch;
  float* best_index = scratch + kWidth;
  for (int64_t p = 0; p < pixels; p += kWidth) {
    const int64_t width = std::min(kWidth, pixels - p);
    fill_floats<S>(best, V(kNeutral<Combine::kMax>), kWidth);
    fill_floats<S>(best_index, V(0.0F), kWidth);
    for (int64_t first = 0; first < channels; first += kDepth) {
      const int64_t depth = std::min(kDepth, channels - first);
      Pixels planes = advance(input, p, first);
      if (planes.pixel_stride != 1) {
        const Pixels transposed{scratch + 2 * kWidth, 1, kWidth};
        copy<S>(transposed, planes, width, depth);
        planes = transposed;
      }
      for_each_vector<S>(width, [&](int64_t i, auto lanes) {
        V top = S::load(best + i);
        V index = S::load(best_index + i);
        for (int64_t c = 0; c < depth; ++c) {
          // A NaN fails `x <= top`, so it wins; once it is on top, nothing else does.
          const V x = lanes.load(planes.data + c * planes.channel_stride + i);
          index =
              S::select(S::is_nan(top), index, S::select(x <= top, index, V(static_cast<float>(first + c))));
          top = S::maximum(top, x);
        }
        S::store(best + i, top);
        S::store(best_index + i, index);
      });
    }
    for (int64_t i = 0; i < width; ++i) output[p + i] = static_cast<int64_t>(best_index[i]);
  }
}

}  // namespace samebit::kernels
