#pragma once

#include <utility>

#include "kernels/float/tile.hpp"

namespace samebit::kernels {

/// Where a tile is in its dot products. All pixels share one offset, so that one addition moves them all.
template <int kPixels>
struct TermCursor {
  const std::byte* input[kPixels];
  int64_t offset;  ///< In bytes.
  const std::byte* weights;
  Lookahead::Stream ahead;
};

/// A tile for the sets whose multiply-add takes a factor from any lane. A turn loads one vector of terms for
/// each pixel, and streams the weights through two registers, each loaded a step before it is needed. The
/// instructions keep the order in which they are written, since that is the order for cores that run in
/// order.
template <class S, int kPixels, int kVectors>
struct LaneTile : Tile<S, kPixels, kVectors> {
  using V = typename S::V;
  using Element = typename S::Element;
  using Cursor = TermCursor<kPixels>;

  /// Begins new dot products with at most `count` terms, and returns how many of those are left. Multiplying
  /// in place of adding to +0 can only leave a -0, which the bias removes.
  SAMEBIT_INLINE int64_t start(Cursor& at, int64_t count) {
    if (__builtin_expect(count < S::kLanes, false)) {
      this->clear();
      return count;
    }
    turn<true>(at, std::make_integer_sequence<int, S::kLanes * kVectors>{});
    return count - S::kLanes;
  }

  /// The same from given sums. Each pixel loads them for itself, while the first turn keeps the arithmetic
  /// busy.
  SAMEBIT_INLINE int64_t start_from(const void* initial, Cursor& at, int64_t count) {
    const auto* first = static_cast<const std::byte*>(initial);
    if (count < S::kLanes) {
      this->update([&](V, int, int v) SAMEBIT_INLINE_LAMBDA {
        return S::load(reinterpret_cast<const Element*>(first) + v * S::kLanes);
      });
      return count;
    }
    this->update([&](V, int, int v)
                     SAMEBIT_INLINE_LAMBDA { return S::load_in_order(first + v * sizeof(V)); });
    turn<false>(at, std::make_integer_sequence<int, S::kLanes * kVectors>{});
    return count - S::kLanes;
  }

  SAMEBIT_INLINE void extend(Cursor& at, int64_t count) {
    for (; count >= S::kLanes; count = opaque(count - S::kLanes))
      turn<false>(at, std::make_integer_sequence<int, S::kLanes * kVectors>{});
    for (; count > 0; --count) term(at);
  }

 private:
  template <bool kStarts, int... kStep>
  SAMEBIT_INLINE void turn(Cursor& at, std::integer_sequence<int, kStep...>) {
    V factors[kPixels];
    V next = S::load_in_order(at.weights);
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) factors[p] = S::load_in_order(at.input[p] + at.offset);
    (step<kStarts, kStep, sizeof...(kStep)>(at, factors, next), ...);
    at.offset = opaque(at.offset + int64_t{sizeof(V)});
    at.weights = opaque(at.weights + sizeof...(kStep) * sizeof(V));
    at.ahead.fetch();
  }

  /// One vector of weights, for all pixels.
  template <bool kStarts, int kStep, int kSteps>
  SAMEBIT_INLINE void step(const Cursor& at, const V (&factors)[kPixels], V& next) {
    const V weights = next;
    if constexpr (kStep + 1 < kSteps) next = S::load_in_order(at.weights + (kStep + 1) * sizeof(V));
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      V& sum = this->sums[p][kStep % kVectors];
      if constexpr (kStarts && kStep < kVectors) {
        sum = S::multiply_by_first(weights, factors[p]);
      } else {
        sum = S::template fma_by_lane<kStep / kVectors>(weights, factors[p], sum);
      }
    }
  }

  SAMEBIT_INLINE void term(Cursor& at) {
    V factors[kPixels];
    V next = S::load_in_order(at.weights);
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) factors[p] = S::load_first_in_order(at.input[p] + at.offset);
    [&]<int... kStep>(std::integer_sequence<int, kStep...>) SAMEBIT_INLINE_LAMBDA {
      (step<false, kStep, kVectors>(at, factors, next), ...);
    }
    (std::make_integer_sequence<int, kVectors>{});
    at.offset = opaque(at.offset + int64_t{sizeof(Element)});
    at.weights = opaque(at.weights + kVectors * sizeof(V));
  }
};

}  // namespace samebit::kernels
