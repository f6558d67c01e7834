#pragma once

#include <cstdint>

#include "kernels/math.hpp"

/// The float32 sine, cosine and arc tangent. As in math.hpp, every operation here defines output bits.
namespace samebit::math {

namespace detail {

/// pi / 2 is the sum of these, to 75 bits.
inline constexpr float kHalfPi = 0x1.921fb6p0F, kHalfPiMiddle = -0x1.777a5cp-25F,
                       kHalfPiLow = -0x1.ee59dap-50F;

/// After 64 zeros.
inline constexpr uint32_t kTwoOverPi[] = {
    0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
    0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
    0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B,
    0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D,
    0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046};

}  // namespace detail

/// The 32 bits of 2 / pi that end `position` places after the binary point.
[[gnu::always_inline]] inline uint32_t two_over_pi(int position) {
  const uint32_t* words = detail::kTwoOverPi + (position + 32) / 32;
  return static_cast<uint32_t>((uint64_t{words[0]} << 32 | words[1]) >> (32 - (position + 32) % 32));
}

namespace detail {

/// From here on, three floats are too few for pi / 2.
inline constexpr float kLargeAngle = 0x1p17F;

/// Writes each finite large angle as quadrants * pi / 2 + rest, in 64-bit fixed point.
template <class S>
[[gnu::noinline]] void reduce_large_angles(const float* angles, float* quadrants, float* rests) {
  for (int lane = 0; lane < S::kLanes; ++lane) {
    if (!(angles[lane] >= kLargeAngle && angles[lane] < kInfinity)) continue;
    const auto bits = __builtin_bit_cast(uint32_t, angles[lane]);
    const uint64_t significand = (bits & 0x7FFFFF) | 0x800000;
    const int exponent = static_cast<int>(bits >> 23) - 150;
    const uint64_t turn = (significand * two_over_pi(exponent + 30) << 32) +
                          significand * two_over_pi(exponent + 62) +
                          (significand * two_over_pi(exponent + 94) >> 32);
    const uint64_t quadrant = (turn + (uint64_t{1} << 61)) >> 62;
    const auto rest = static_cast<int64_t>(turn - (quadrant << 62));
    quadrants[lane] = static_cast<float>(quadrant);
    rests[lane] = static_cast<float>(static_cast<double>(rest) * 0x1.921fb54442d18p-62);
  }
}

}  // namespace detail

/// The sine, or else the cosine.
template <class S>
[[gnu::always_inline]] inline typename S::V sine(typename S::V x, bool is_cosine) {
  using V = typename S::V;
  using Int = typename S::Int;
  using namespace detail;
  const V angle = S::abs(x);
  V n = S::round(bounded_above<S>(angle, V(kLargeAngle)) * V(0.636619747F));
  V r = S::fma(n, V(-kHalfPiLow), S::fma(n, V(-kHalfPiMiddle), S::fma(n, V(-kHalfPi), angle)));
  if (S::any(angle >= V(kLargeAngle))) {
    float angles[S::kLanes], quadrants[S::kLanes], rests[S::kLanes];
    S::store(angles, angle);
    S::store(quadrants, n);
    S::store(rests, S::select(angle < V(kInfinity), r, V(__builtin_nanf(""))));
    reduce_large_angles<S>(angles, quadrants, rests);
    n = S::load(quadrants);
    r = S::load(rests);
  }
  const Int quadrant = S::bits(n + V(is_cosine ? 0x1p23F + 1 : 0x1p23F));
  const V z = r * r;
  const V odd = S::fma(polynomial<S>(z, -0.0001950554F, 0.00833209511F, -0.166666538F) * z, r, r);
  const V even = polynomial<S>(z, 2.44120802e-5F, -0.00138871302F, 0.0416666418F, -0.5F, 1.0F);
  const V y = S::select(S::to_float(quadrant & Int(1)) == V(0.0F), odd, even);
  const Int sign = ((quadrant & Int(2)) << 30) ^ (S::bits(x) & Int(is_cosine ? 0 : INT32_MIN));
  return S::from_bits(S::bits(y) ^ sign);
}

/// Above 1 it is pi / 2 - atan(1 / x).
template <class S>
[[gnu::always_inline]] inline typename S::V atan(typename S::V x) {
  using V = typename S::V;
  using namespace detail;
  const V a = S::abs(x);
  const V t = bounded_above<S>(a, V(1.0F)) / bounded_above<S>(bounded_below<S>(a, V(1.0F)), V(0x1p30F));
  const V z = t * t;
  const V q = polynomial<S>(z, 0.00292035984F, -0.0163665209F, 0.0432094261F, -0.0755199343F, 0.106658928F,
                            -0.142110243F, 0.199937686F, -0.333331525F);
  const V y = S::fma(q * z, t, t);
  return with_sign_of<S>(S::select(a > V(1.0F), V(kHalfPi) - (y - V(kHalfPiMiddle)), y), x);
}

}  // namespace samebit::math
