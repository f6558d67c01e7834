#pragma once

#include <bit>

#include "kernels/float/reduce.hpp"
#include "kernels/math.hpp"

namespace samebit::kernels {

/// The largest value. It may miss a NaN and the sign of a zero, which changes no result of a softmax: the
/// NaN reaches every output through the sum, and x - 0 differs from x + 0 only where x is that zero.
template <class S>
float loose_maximum(const float* values, int64_t count) {
  using V = typename S::V;
  constexpr int kAccumulators = 4;
  if (count < kAccumulators * S::kLanes) return reduce_contiguous<S, Combine::kMax>(values, count);
  V top[kAccumulators];
  SAMEBIT_UNROLL
  for (int v = 0; v < kAccumulators; ++v) top[v] = S::load(values + count - (v + 1) * S::kLanes);
  for (int64_t i = 0; i + kAccumulators * S::kLanes < count; i += kAccumulators * S::kLanes) {
    SAMEBIT_UNROLL
    for (int v = 0; v < kAccumulators; ++v)
      top[v] = math::bounded_below<S>(top[v], S::load(values + i + v * S::kLanes));
  }
  const auto larger = [](V a, V b) SAMEBIT_INLINE_LAMBDA { return S::at_least(a, b); };
  return S::fold(larger(larger(top[0], top[1]), larger(top[2], top[3])), larger);
}

/// A term of the second sum that `math::softmax_log` takes.
template <class S>
[[gnu::always_inline]] inline typename S::V unless_one(typename S::V term) {
  using V = typename S::V;
  return S::select(term == V(1.0F), V(0.0F), term);
}

/// One pixel, whose channels are contiguous. The output is not the input.
template <class S>
void softmax_pixel(bool log, float* output, const float* input, int64_t channels) {
  using V = typename S::V;
  const V top(log ? reduce_contiguous<S, Combine::kMax>(input, channels) : loose_maximum<S>(input, channels));
  map_vectors<S>(output, channels, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
    return math::softmax_exp<S>(lanes.load(input + i) - top);
  });
  const V sum(reduce_contiguous<S, Combine::kSum>(output, channels));
  if (log) {
    for_each_vector<S>(channels, [&](int64_t i, auto lanes) {
      lanes.store(output + i, unless_one<S>(lanes.load(output + i)));
    });
    const V shift = math::softmax_log<S>(sum, V(reduce_contiguous<S, Combine::kSum>(output, channels)));
    for_each_vector<S>(channels, [&](int64_t i, auto lanes) {
      lanes.store(output + i, lanes.load(input + i) - top - shift);
    });
  } else {
    const V scale = V(1.0F) / sum;
    map_vectors<S>(output, channels, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
      return lanes.load(output + i) * scale;
    });
  }
}

/// The two or four planes of a mask, whose terms stay in registers.
template <class S, int kChannels>
void softmax_few_planes(Pixels output, Pixels input, int64_t pixels) {
  using V = typename S::V;
  for_each_vector<S>(pixels, [&](int64_t p, auto lanes) SAMEBIT_INLINE_LAMBDA {
    V x[kChannels], sum;
    SAMEBIT_UNROLL
    for (int c = 0; c < kChannels; ++c) x[c] = lanes.load(input.data + c * input.channel_stride + p);
    if constexpr (kChannels == 2) {
      // The larger's term is 1. Its difference from itself only passes on the NaN of an infinity.
      const V top = S::maximum(x[0], x[1]), first = x[0] - top, second = x[1] - top;
      const V smaller = math::softmax_exp<S>(first + second), one(1.0F);
      sum = smaller + one;
      x[0] = S::select(first < second, smaller, one);
      x[1] = S::select(first < second, one, smaller);
    } else {
      const V top = S::maximum(S::maximum(x[0], x[1]), S::maximum(x[2], x[3]));
      SAMEBIT_UNROLL
      for (V& term : x) term = math::softmax_exp<S>(term - top);
      sum = (x[0] + x[2]) + (x[1] + x[3]);
    }
    const V scale = V(1.0F) / sum;
    SAMEBIT_UNROLL
    for (int c = 0; c < kChannels; ++c)
      lanes.store(output.data + c * output.channel_stride + p, x[c] * scale);
  });
}

/// Pixels that are contiguous, a vector of them at a time. The output is not the input.
template <class S>
void softmax_planes(bool log, Pixels output, Pixels input, int64_t pixels, int64_t channels) {
  using V = typename S::V;
  if constexpr (S::kLanes > 1) {
    if (!log && channels == 2) return softmax_few_planes<S, 2>(output, input, pixels);
    if (!log && channels == 4) return softmax_few_planes<S, 4>(output, input, pixels);
  }
  for_each_vector<S>(pixels, [&](int64_t p, auto lanes) {
    const auto from = [&](int64_t c) { return lanes.load(input.data + c * input.channel_stride + p); };
    const auto to = [&](int64_t c) { return output.data + c * output.channel_stride + p; };
    V top = from(0);
    SAMEBIT_UNROLL_FEW
    for (int64_t c = 1; c < channels; ++c) top = S::maximum(top, from(c));

    const auto sum_of = [&](auto term_at) SAMEBIT_INLINE_LAMBDA {
      V sums[kSumLanes];
      SAMEBIT_UNROLL
      for (int c = 0; c < kSumLanes; ++c) sums[c] = V(-0.0F);
      SAMEBIT_UNROLL_FEW
      for (int64_t c = 0; c < channels; ++c) sums[c % kSumLanes] = sums[c % kSumLanes] + term_at(c);
      // The tree, without the lanes that stayed empty.
      SAMEBIT_UNROLL
      for (int partner = kSumLanes - 1; partner > 0; --partner) {
        const int c = partner - static_cast<int>(std::bit_floor(static_cast<unsigned>(partner)));
        if (partner < channels) sums[c] = sums[c] + sums[partner];
      }
      return sums[0];
    };
    const V sum = sum_of([&](int64_t c) SAMEBIT_INLINE_LAMBDA {
      const V term = math::softmax_exp<S>(from(c) - top);
      lanes.store(to(c), term);
      return term;
    });
    const auto rest = [&](int64_t c) { return unless_one<S>(lanes.load(to(c))); };

    const V last = log ? math::softmax_log<S>(sum, sum_of(rest)) : V(1.0F) / sum;
    SAMEBIT_UNROLL_FEW
    for (int64_t c = 0; c < channels; ++c) {
      lanes.store(to(c), log ? from(c) - top - last : lanes.load(to(c)) * last);
    }
  });
}

template <class S>
void softmax(bool log, Pixels output, Pixels input, int64_t pixels, int64_t channels, float* scratch) {
  // Below this, transposing costs less than the idle lanes and the reductions across a vector would.
  constexpr int64_t kFewChannels = 2 * S::kLanes;
  constexpr int64_t kWidth = kAxisScratch / 2 / (2 * kMaxLanes);
  if (input.channel_stride != 1 || output.channel_stride != 1) {
    softmax_planes<S>(log, output, input, pixels, channels);
  } else if (channels <= kFewChannels && pixels >= S::kLanes) {
    const Pixels before{scratch, 1, kWidth};
    const Pixels after{scratch + kAxisScratch / 2, 1, kWidth};
    for (int64_t p = 0; p < pixels; p += kWidth) {
      const int64_t width = std::min(kWidth, pixels - p);
      copy<S>(before, advance(input, p), width, channels);
      softmax_planes<S>(log, after, before, width, channels);
      copy<S>(advance(output, p), after, width, channels);
    }
  } else {
    for (int64_t p = 0; p < pixels; ++p)
      softmax_pixel<S>(log, advance(output, p).data, advance(input, p).data, channels);
  }
}

}  // namespace samebit::kernels
