#pragma once

#include <cstdint>

#include "kernels/math.hpp"

/// The float32 power. As in math.hpp, every operation here defines output bits.
namespace samebit::math {

namespace detail {

/// 2^(y log2 x) for a finite x > 0. Models round powers such as 3^2 down to integers, so it works in double,
/// which leaves those exact. It has no branch, so that compilers turn a loop of it into vectors.
[[gnu::always_inline]] inline float positive_power(float x, float y) {
  constexpr uint64_t kSqrtHalf = 0x3FE6A09E667F3BCD, kOne = uint64_t{1023} << 52, kUnit = uint64_t{1} << 52;
  // x = 2^n m, with m between the square roots of 1/2 and 2. Then log m = 2 atanh(s).
  const uint64_t offset = __builtin_bit_cast(uint64_t, double{x}) + (kOne - kSqrtHalf);
  const double n = __builtin_bit_cast(double, offset >> 52 | uint64_t{1075} << 52) - (0x1p52 + 1023);
  const double m = __builtin_bit_cast(double, offset % kUnit + kSqrtHalf);
  const double s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
  const double atanh = s * ((1 + z * (1.0 / 3)) + z2 * ((1.0 / 5 + z * (1.0 / 7)) +
                                                        z2 * ((1.0 / 9 + z * (1.0 / 11)) + z2 * (1.0 / 13))));
  const double t = y * (n + atanh * 2.8853900817779268);
  // The sum has the nearest integer to t in its low bits, with the bias of an exponent.
  constexpr double kBiasedRounder = 0x1.8p52 + 1023;
  const double whole = t + kBiasedRounder;
  const double r = (t - (whole - kBiasedRounder)) * 0.69314718055994531, r2 = r * r;
  const double high = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const double e = (1 + r) + r2 * ((0.5 + r * (1.0 / 6)) + r2 * ((1.0 / 24 + r * (1.0 / 120)) + r2 * high));
  return static_cast<float>(e * __builtin_bit_cast(double, __builtin_bit_cast(uint64_t, whole) << 52));
}

}  // namespace detail

/// With C's special cases.
template <class S>
[[gnu::always_inline]] inline typename S::V pow(typename S::V x, typename S::V y) {
  using V = typename S::V;
  const V zero(0.0F), one(1.0F), infinity(detail::kInfinity);
  const V size = S::abs(x);
  float bases[S::kLanes], exponents[S::kLanes], powers[S::kLanes];
  S::store(bases, size);
  S::store(exponents, y);
  for (int i = 0; i < S::kLanes; ++i) powers[i] = detail::positive_power(bases[i], exponents[i]);

  // A rough logarithm of the power tells where that is far out of range, as it is for 0 and infinity.
  const V rough = y * log<S>(size);
  const V extreme = S::select(rough > zero, infinity, S::select(rough < zero, zero, rough));
  V power = S::select(size == one, one, S::select(S::abs(rough) < V(128.0F), S::load(powers), extreme));
  const V half = y * V(0.5F);
  const V whole_power = S::select(S::floor(half) == half, power, detail::with_sign_of<S>(power, x));
  const V finite_base = S::select(size < infinity, x, zero);
  power = S::select(finite_base < zero, V(__builtin_nanf("")), power);
  return S::select(y == zero, one, S::select(S::floor(y) == y, whole_power, power));
}

}  // namespace samebit::math
