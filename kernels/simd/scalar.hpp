#pragma once

#include <bit>
#include <cstdint>

#include "kernels/half.hpp"

namespace samebit::kernels {

/// The operations that kernels and math functions may use, on one lane. Every instruction set offers the
/// same ones with the same bits (but for which NaN comes out), and code takes the set as a parameter `S`.
///
/// Beside these, S::V has + - * /, < <= > >= == (which give S::Mask) and a constructor from
/// float; S::Int has + - & | ^ << >> (arithmetic) and a constructor from int32_t. Callers keep S::Int
/// from overflowing, whatever the input, since that is undefined on one lane.
struct Scalar {
  using V = float;
  /// What a lane is in memory.
  using Element = float;
  using Int = int32_t;
  using Mask = bool;
  /// Names the first lanes of a vector, for a tail that must not touch memory beyond it.
  using Part = bool;
  static constexpr int kLanes = 1;
  static constexpr int kRegisters = 16;
  /// Whether a load or store with a Part costs no more than one without.
  static constexpr bool kFreeParts = false;

  static V load(const float* from) { return *from; }
  static void store(float* to, V x) { *to = x; }
  static Part first(int64_t lanes) { return lanes > 0; }
  static V load(const float* from, Part part) { return part ? *from : 0.0F; }
  static void store(float* to, V x, Part part) {
    if (part) *to = x;
  }

  /// Halves are widened as they are loaded, and rounded to nearest even as they are stored.
  [[gnu::noinline]] static V load(const Half* from) { return samebit::to_float(*from); }
  [[gnu::noinline]] static void store(Half* to, V x) { *to = to_half(x); }
  static V load(const Half* from, Part part) { return part ? load(from) : 0.0F; }
  static void store(Half* to, V x, Part part) {
    if (part) store(to, x);
  }
  [[gnu::noinline]] static V round_to_half(V x) { return samebit::to_float(to_half(x)); }

  /// Bytes are loaded as the numbers that they are. A store takes a NaN, which becomes 0, or a number in the
  /// range of int8 or of uint8, which it rounds to nearest even.
  static V load(const int8_t* from) { return *from; }
  static V load(const uint8_t* from) { return *from; }
  static void store(uint8_t* to, V x) {
    *to = is_nan(x) ? 0 : static_cast<uint8_t>(static_cast<int>(round(x)));
  }
  /// 256 bytes. A vector set has `look_up<N>(to, indices)` too, for N from 16 to the bytes of a vector.
  struct Table {
    explicit Table(const uint8_t* /*entries*/) {}
  };

  static V fma(V a, V b, V c) { return __builtin_fmaf(a, b, c); }
  static V sqrt(V x) { return __builtin_sqrtf(x); }
  static V negate(V x) { return -x; }
  static V abs(V x) { return __builtin_fabsf(x); }
  static V floor(V x) { return __builtin_floorf(x); }
  static V ceil(V x) { return __builtin_ceilf(x); }
  /// Halves go to even.
  static V round(V x) { return __builtin_rintf(x); }
  static V select(Mask mask, V a, V b) { return mask ? a : b; }
  static Mask is_nan(V x) { return x != x; }
  static bool any(Mask mask) { return mask; }

  /// These two let a NaN in x through, and keep x on a tie.
  static V at_least(V x, V low) { return x < low ? low : x; }
  static V at_most(V x, V high) { return x > high ? high : x; }

  /// IEEE 754 minimum and maximum: a NaN wins and -0 is below +0, so the order of operands never matters.
  static V minimum(V a, V b) {
    if (a == b) return from_bits(bits(a) | bits(b));
    return a < b || is_nan(a) ? a : b;
  }
  static V maximum(V a, V b) {
    if (a == b) return from_bits(bits(a) & bits(b));
    return a > b || is_nan(a) ? a : b;
  }

  static Int bits(V x) { return std::bit_cast<Int>(x); }
  static V from_bits(Int x) { return std::bit_cast<V>(x); }
  static V to_float(Int x) { return static_cast<V>(x); }

  /// Lane i is lane index[i] of x.
  static V permute(V x, Int /*index*/) { return x; }
  static Int load(const int32_t* from) { return *from; }

  /// Combines each lane of the lower half with its partner in the upper half, until one is left.
  template <class Combine>
  static float fold(V x, Combine /*combine*/) {
    return x;
  }

  /// Transposes kLanes vectors in place.
  static void transpose(V* /*rows*/) {}
};

}  // namespace samebit::kernels
