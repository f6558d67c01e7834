#pragma once

#include <type_traits>

#include "kernels/float/tile.hpp"

/// The arithmetic of fp16-math. It is one more set of lane operations, which the same kernels take in place
/// of a float32 one. `Wide` names the float32 set beside it, and `widen(x, part)` gives the lanes in that.
namespace samebit::kernels {

template <class S>
concept HalfMath = requires {
  typename S::Wide;
};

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

  static V widen(V x, int /*part*/) { return x; }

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

template <class S>
inline constexpr bool kIsEmulated = HalfMath<S>&& std::is_same_v<typename S::Element, float>;

/// Applies the epilogue to sums in memory, [vector][pixel][lane].
template <class S, int kPixels>
[[gnu::noinline]] void finish_sums(const float* sums, const Epilogue& epilogue, const Destination& to,
                                   int64_t channels) {
  for (int64_t c = 0; c < channels; c += S::kLanes, sums += kPixels * S::kLanes) {
    Tile<S, kPixels, 1> tile;
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) tile.sums[p][0] = S::load(sums + p * S::kLanes);
    tile.finish(epilogue, to.moved(0, c), Partial<S>(channels - c));
  }
}

/// The float32 sums of a tile's blocks. They stay in memory, and leave the registers to the fp16
/// accumulators.
template <class S, int kPixels, int kVectors>
class BlockSums {
 public:
  /// Ends a block, and starts the next. The first is stored rather than added to +0, which can only keep a
  /// -0 that the bias removes.
  SAMEBIT_INLINE void add(Tile<S, kPixels, kVectors>& tile) {
    if (is_empty_) {
      drain<false>(tile);
    } else {
      drain<true>(tile);
    }
    is_empty_ = false;
  }

  SAMEBIT_INLINE void finish(const Epilogue& epilogue, const Destination& to, int64_t channels) const {
    finish_sums<Wide, kPixels>(sums_, epilogue, to, channels);
  }

 private:
  using Wide = typename S::Wide;
  static constexpr int kParts = S::kLanes / Wide::kLanes;

  template <bool kAdds>
  SAMEBIT_INLINE void drain(Tile<S, kPixels, kVectors>& tile) {
    float* sums = sums_;
    asm volatile("" : "+r"(sums) : : "memory");  // Or the compiler moves the sums into registers, and spills.
    tile.update([&](typename S::V block, int p, int v) SAMEBIT_INLINE_LAMBDA {
      SAMEBIT_UNROLL
      for (int part = 0; part < kParts; ++part) {
        float* sum = sums + ((v * kParts + part) * kPixels + p) * Wide::kLanes;
        Wide::store(sum, kAdds ? Wide::load(sum) + S::widen(block, part) : S::widen(block, part));
      }
      return typename S::V(0.0F);
    });
  }

  alignas(sizeof(typename Wide::V)) float sums_[kVectors * kPixels * S::kLanes];
  bool is_empty_ = true;
};

}  // namespace samebit::kernels
