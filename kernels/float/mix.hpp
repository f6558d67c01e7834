#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

namespace samebit::kernels {

/// kVectors vectors of one pixel, whose taps begin at entry `first`.
template <class S, int kVectors>
SAMEBIT_INLINE void mix_vectors(const Mix& mix, float* output, const float* input, int64_t pixel,
                                auto lanes) {
  using V = typename S::V;
  using enum Mix::Kind;
  V results[kVectors];
  const auto update = [&](const auto& function) SAMEBIT_INLINE_LAMBDA {
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) results[v] = function(results[v], v);
  };
  // Adding a product to -0 leaves its bits.
  const V start(mix.kind == kMax ? -__builtin_inff() : mix.kind == kSum ? 0.0F : -0.0F);
  SAMEBIT_UNROLL
  for (int v = 0; v < kVectors; ++v) results[v] = start;

  static constexpr float kZeroPixel[kVectors * S::kLanes] = {};
  for (int64_t entry = pixel * mix.taps, end = entry + mix.taps; entry < end; ++entry) {
    const float* from = mix.offsets[entry] == Mix::kZeros ? kZeroPixel : input + mix.offsets[entry];
    const auto tap = [&](int v) SAMEBIT_INLINE_LAMBDA { return lanes.load(from + v * S::kLanes); };
    const V weight(mix.weights ? mix.weights[entry] : 1.0F);
    if (mix.kind == kMax) {
      update([&](V most, int v) SAMEBIT_INLINE_LAMBDA { return S::maximum(most, tap(v)); });
    } else if (mix.kind == kProducts) {
      update([&](V sum, int v) SAMEBIT_INLINE_LAMBDA { return sum + tap(v) * weight; });
    } else {
      update([&](V sum, int v) SAMEBIT_INLINE_LAMBDA { return S::fma(tap(v), weight, sum); });
    }
  }
  if (mix.divisors) update([&](V sum, int) SAMEBIT_INLINE_LAMBDA { return sum / V(mix.divisors[pixel]); });
  SAMEBIT_UNROLL
  for (int v = 0; v < kVectors; ++v) lanes.store(output + v * S::kLanes, results[v]);
}

template <class S>
void mix(const Mix& given, float* output, int64_t stride, const float* input, int64_t pixels,
         int64_t channels) {
  constexpr int kVectors = 4;  // Independent chains, which share the cost of finding each tap.
  const Mix own = given;       // No store can change this one.
  for (int64_t pixel = 0; pixel < pixels; ++pixel, output += stride) {
    int64_t done = 0;
    for (; S::kLanes > 1 && done + kVectors * S::kLanes <= channels; done += kVectors * S::kLanes)
      mix_vectors<S, kVectors>(own, output + done, input + done, pixel, Whole<S>{});
    for_each_vector<S>(channels - done, [&](int64_t c, auto lanes) SAMEBIT_INLINE_LAMBDA {
      mix_vectors<S, 1>(own, output + done + c, input + done + c, pixel, lanes);
    });
  }
}

}  // namespace samebit::kernels
