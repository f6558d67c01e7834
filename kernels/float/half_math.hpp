#pragma once

#include "kernels/float/tile.hpp"

/// The arithmetic of fp16-math. It is one more set of lane operations, which the same kernels take in place
/// of a float32 one. `Wide` names the float32 set beside it, and `widen(x, part)` gives the lanes in that.
namespace samebit::kernels {

template <class S>
struct WideSet {
  using Type = S;
};
template <HalfMath S>
struct WideSet<S> {
  using Type = typename S::Wide;
};
/// A float32 set is its own.
template <class S>
using WideOf = typename WideSet<S>::Type;

template <class S>
inline constexpr Format kFormatOf = sizeof(typename S::Element) == sizeof(Half) ? Format::kHalf
                                                                                : Format::kFloat;

/// fp16 arithmetic in the lanes of a float32 set.
template <class S>
struct Emulated : S {
  using Wide = S;
  using V = typename S::V;
  /// The multiply-add takes the rest for itself.
  static constexpr int kRegisters = 16;
  static constexpr bool kMultipliesByLane = false;

  static V widen(V x, int /*part*/) { return x; }
  static V narrow(V x, V /*rest*/) { return rounded(x); }
  static V rounded(V x) { return S::round_to_half(x); }
  static V half_power_of_two(V exponent) {
    return rounded(
        math::detail::power_of_two<S>(exponent - V(math::kHalfRounder) + V(math::detail::kRounder)));
  }

  /// The product is exact. Rounding the sum to nearest could put it on a tie between two fp16 numbers that
  /// it was not on; rounding it to odd cannot.
  SAMEBIT_INLINE static V fma(V a, V b, V c) {
    if constexpr (requires { S::fma_to_odd(a, b, c); }) {
      return S::round_to_half(S::fma_to_odd(a, b, c));
    } else {
      return S::round_to_half(add_to_odd(a * b, c));
    }
  }

 private:
  SAMEBIT_INLINE static V add_to_odd(V a, V b) {
    // Knuth's TwoSum gives the error exactly, or NaN if the sum is not finite.
    const V sum = a + b;
    const V from_b = sum - a;
    const V error = (a - (sum - from_b)) + (b - from_b);
    // Negative if the sum was rounded away from zero. These magnitudes cannot underflow.
    const V outward = error * sum + V(0.0F);
    const typename S::Int truncated = S::bits(sum) + (S::bits(outward) >> 31);
    return S::select(S::abs(outward) > V(0.0F), S::from_bits(truncated | typename S::Int(1)), sum);
  }
};

/// The totals of a tile's blocks, as floats in memory, which leaves the registers to the fp16 accumulators.
template <class S, int kPixels, int kVectors>
class BlockSums {
 public:
  using Sums = Tile<S, kPixels, kVectors>;
  explicit BlockSums(bool half_totals) : half_totals_(half_totals) {}

  /// Ends a block, and starts the next. The first is stored rather than added to +0, which can only keep a
  /// -0 that the bias removes.
  SAMEBIT_INLINE void add(Sums& tile) {
    if (is_empty_) {
      drain(tile, [](const float*, auto block) SAMEBIT_INLINE_LAMBDA { return block; });
    } else if (half_totals_) {
      drain(tile, [](const float* total, auto block)
                      SAMEBIT_INLINE_LAMBDA { return Wide::round_to_half(Wide::load(total) + block); });
    } else {
      drain(tile,
            [](const float* total, auto block) SAMEBIT_INLINE_LAMBDA { return Wide::load(total) + block; });
    }
    is_empty_ = false;
  }

  /// Applies the epilogue in the type of the totals.
  SAMEBIT_INLINE void finish(const Epilogue& epilogue, const Destination& to, int64_t channels) {
    if (!half_totals_) return finish_sums<Wide, kPixels>(sums_, epilogue, to, channels);
    Sums tile;
    tile.clear();
    tile.update([&](typename S::V, int p, int v) SAMEBIT_INLINE_LAMBDA {
      return S::narrow(Wide::load(sums_ + place(p, v, 0)), Wide::load(sums_ + place(p, v, kParts - 1)));
    });
    tile.finish_in_memory(epilogue, to, channels);
  }

 private:
  using Wide = typename S::Wide;
  static constexpr int kParts = S::kLanes / Wide::kLanes;

  static constexpr int place(int p, int v, int part) {
    return ((v * kParts + part) * kPixels + p) * Wide::kLanes;
  }

  SAMEBIT_INLINE void drain(Sums& tile, const auto& combine) {
    float* sums = sums_;
    asm volatile("" : "+r"(sums) : : "memory");  // Or the compiler moves the sums into registers, and spills.
    tile.update([&](typename S::V block, int p, int v) SAMEBIT_INLINE_LAMBDA {
      SAMEBIT_UNROLL
      for (int part = 0; part < kParts; ++part)
        Wide::store(sums + place(p, v, part), combine(sums + place(p, v, part), S::widen(block, part)));
      return typename S::V(0.0F);
    });
  }

  alignas(sizeof(typename Wide::V)) float sums_[kVectors * kPixels * S::kLanes];
  bool half_totals_;
  bool is_empty_ = true;
};

}  // namespace samebit::kernels
