#pragma once

#include <cstdint>

/// The float32 functions that models spend time in, without branches, over an instruction set `S`
/// (kernels/simd/scalar.hpp). Every operation and constant here defines output bits, so none may change.
/// The polynomials are weighted minimax fits; docs/reference/numerics.md has the measured errors.
namespace samebit::math {

/// As `at_least` and `at_most`, for callers that never have zeros of different signs on the two sides.
template <class S>
[[gnu::always_inline]] inline typename S::V bounded_below(typename S::V x, typename S::V low) {
  if constexpr (requires { S::kHasIeeeMaximum; }) return S::maximum(x, low);
  return S::at_least(x, low);
}
template <class S>
[[gnu::always_inline]] inline typename S::V bounded_above(typename S::V x, typename S::V high) {
  if constexpr (requires { S::kHasIeeeMaximum; }) return S::minimum(x, high);
  return S::at_most(x, high);
}

namespace detail {

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kLog2E = 1.44269502F;
inline constexpr float kLn2 = 0.693147182F;
inline constexpr float kLn2Rest = -1.90465421e-9F;  ///< ln 2 - kLn2.

/// Adding this to a small number rounds it to an integer n, and leaves n + 127 in the sum's low bits.
inline constexpr float kRounder = 0x1.8p23F + 127.0F;

/// e^x is about 2^-100 here: small enough to drop, and far enough above the subnormals for what follows.
inline constexpr float kNegligible = -69.3125F;

/// Horner's rule, from the highest coefficient.
template <class S, class... Floats>
[[gnu::always_inline]] inline typename S::V polynomial(typename S::V x, float highest, Floats... lower) {
  using V = typename S::V;
  V sum = V(highest);
  ((sum = S::fma(sum, x, V(lower))), ...);
  return sum;
}

/// `magnitude`, which is not negative, with the sign of x.
template <class S>
[[gnu::always_inline]] inline typename S::V with_sign_of(typename S::V magnitude, typename S::V x) {
  return S::from_bits(S::bits(magnitude) | (S::bits(x) & typename S::Int(INT32_MIN)));
}

/// n + kRounder, for the integer n that is nearest to x / ln 2.
template <class S>
[[gnu::always_inline]] inline typename S::V nearest_exponent(typename S::V x) {
  using V = typename S::V;
  return S::fma(x, V(kLog2E), V(kRounder));
}

/// 2^n, for n in [-126, 127].
template <class S>
[[gnu::always_inline]] inline typename S::V power_of_two(typename S::V exponent) {
  return S::from_bits(S::bits(exponent) << 23);
}

/// e^r - 1, where r = x - n ln 2.
template <class S>
[[gnu::always_inline]] inline typename S::V reduced_expm1(typename S::V x, typename S::V exponent) {
  using V = typename S::V;
  const V n = exponent - V(kRounder);
  const V r = S::fma(n, V(-kLn2Rest), S::fma(n, V(-kLn2), x));
  const V q = polynomial<S>(r, 0.00138198223F, 0.00836868677F, 0.0416682772F, 0.166665211F, 0.49999994F);
  return S::fma(q * r, r, r);
}

}  // namespace detail

template <class S>
[[gnu::always_inline]] inline typename S::V exp(typename S::V x) {
  using V = typename S::V;
  using Int = typename S::Int;
  const V bounded = bounded_above<S>(bounded_below<S>(x, V(-104.0F)), V(89.0F));
  const V exponent = detail::nearest_exponent<S>(bounded);
  // 2^n is applied in two halves, each a normal number, so that the last product overflows or underflows.
  const Int twice_biased = (S::bits(exponent) + Int(-0x4B400000)) + Int(127);
  const Int half = twice_biased >> 1;
  const V scale = S::from_bits(half << 23);
  return S::fma(detail::reduced_expm1<S>(bounded, exponent), scale, scale) *
         S::from_bits((twice_biased - half) << 23);
}

template <class S>
[[gnu::always_inline]] inline typename S::V expm1(typename S::V x) {
  using V = typename S::V;
  const V bounded = bounded_above<S>(bounded_below<S>(x, V(-18.0F)), V(89.0F));
  const V exponent = detail::nearest_exponent<S>(bounded);
  // Half of the result comes first, since 2^n itself may overflow.
  const V scale = detail::power_of_two<S>(exponent - V(1.0F));
  const V half = S::fma(detail::reduced_expm1<S>(bounded, exponent), scale, scale - V(0.5F));
  return S::select(S::abs(x) < V(0x1p-24F), x, half + half);
}

/// A cheaper e^x for x <= 0 or NaN: exactly 1 at 0, and 0 below about 2^-100. It leaves out ln 2's low bits,
/// which costs far less accuracy than the subtraction that made x did.
template <class S>
[[gnu::always_inline]] inline typename S::V softmax_exp(typename S::V x) {
  using V = typename S::V;
  const V bounded = bounded_below<S>(x, V(detail::kNegligible));
  const V exponent = detail::nearest_exponent<S>(bounded);
  const V r = S::fma(exponent - V(detail::kRounder), V(-detail::kLn2), bounded);
  const V e =
      detail::polynomial<S>(r, 0.00828984287F, 0.0418985337F, 0.166676477F, 0.499991447F, 0.999999702F, 1.0F);
  return S::select(x < V(detail::kNegligible), V(0.0F), e * detail::power_of_two<S>(exponent));
}

template <class S>
[[gnu::always_inline]] inline typename S::V log(typename S::V x) {
  using V = typename S::V;
  using Int = typename S::Int;
  constexpr int32_t kSqrtHalfBits = 0x3F3504F3;
  const auto subnormal = x < V(0x1p-126F);
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const Int offset = S::bits(S::abs(S::select(subnormal, x * V(0x1p23F), x))) - Int(kSqrtHalfBits);
  const V n = S::to_float(offset >> 23) - S::select(subnormal, V(23.0F), V(0.0F));
  const V f = S::from_bits((offset & Int(0x7FFFFF)) + Int(kSqrtHalfBits)) - V(1.0F);
  const V q = detail::polynomial<S>(f, 0.0874054134F, -0.143099099F, 0.149167806F, -0.165700272F,
                                    0.199621558F, -0.250017852F, 0.333339483F, -0.499999911F);
  const V y = S::fma(n, V(detail::kLn2), S::fma(n, V(detail::kLn2Rest), S::fma(q * f, f, f)));
  const V positive = S::select(x < V(detail::kInfinity), y, x);
  return S::select(x < V(0.0F), V(__builtin_nanf("")),
                   S::select(x == V(0.0F), V(-detail::kInfinity), positive));
}

/// log(1 + x), corrected for the rounding of that sum.
template <class S>
[[gnu::always_inline]] inline typename S::V log1p(typename S::V x) {
  using V = typename S::V;
  const V sum = x + V(1.0F);
  const V y = log<S>(sum);
  const V corrected = S::select(S::abs(y) < V(16.0F), y + (x - (sum - V(1.0F))) / sum, y);
  return S::select(S::abs(x) < V(0x1p-24F), x, corrected);
}

/// The logarithm of a softmax's sum. `rest` is that sum without the terms that are exactly 1. Below 2 there
/// is one such term, and adding it would round away what tells a near-certain class from a certain one.
template <class S>
[[gnu::always_inline]] inline typename S::V softmax_log(typename S::V sum, typename S::V rest) {
  using V = typename S::V;
  const auto single = sum < V(2.0F);
  const V rounded = S::select(single, rest + V(1.0F), sum);
  return log<S>(rounded) + S::select(single, (rest - (rounded - V(1.0F))) / rounded, V(0.0F));
}

/// m / (m + 2), where m = e^2|x| - 1.
template <class S>
[[gnu::always_inline]] inline typename S::V tanh(typename S::V x) {
  using V = typename S::V;
  const V a = bounded_above<S>(S::abs(x), V(10.0F));
  const V exponent = detail::nearest_exponent<S>(a + a);
  const V scale = detail::power_of_two<S>(exponent);
  const V m = S::fma(detail::reduced_expm1<S>(a + a, exponent), scale, scale - V(1.0F));
  return detail::with_sign_of<S>(m / (m + V(2.0F)), x);
}

/// An odd polynomial below 1. Above, 1 - q^8: the eighth root of erfc is close to a short polynomial.
template <class S>
[[gnu::always_inline]] inline typename S::V erf(typename S::V x) {
  using V = typename S::V;
  const V a = bounded_above<S>(S::abs(x), V(4.0F));
  const V p = detail::polynomial<S>(a * a, -0.000563121634F, 0.00491748378F, -0.0267112274F, 0.112801753F,
                                    -0.37612325F, 0.128379121F);
  const V q = detail::polynomial<S>(a - V(1.0F), 0.000144685153F, -0.00154778454F, 0.00278852438F,
                                    0.0186553709F, -0.0404494852F, -0.26177913F, 0.793580174F);
  const V q2 = q * q;
  const V q4 = q2 * q2;
  return detail::with_sign_of<S>(S::select(a < V(1.0F), S::fma(p, a, a), S::fma(S::negate(q4), q4, V(1.0F))),
                                 x);
}

/// 0 below about 2^-100, so that neither the result nor a gate's product with it is subnormal.
template <class S>
[[gnu::always_inline]] inline typename S::V sigmoid(typename S::V x) {
  using V = typename S::V;
  const V bounded = bounded_below<S>(S::negate(S::abs(x)), V(detail::kNegligible));
  const V exponent = detail::nearest_exponent<S>(bounded);
  const V scale = detail::power_of_two<S>(exponent);
  const V e = S::fma(detail::reduced_expm1<S>(bounded, exponent), scale, scale);
  const V y = S::select(x < V(0.0F), e, V(1.0F)) / (e + V(1.0F));
  return S::select(x < V(detail::kNegligible), V(0.0F), y);
}

template <class S>
[[gnu::always_inline]] inline typename S::V hard_swish(typename S::V x) {
  using V = typename S::V;
  return x * bounded_above<S>(bounded_below<S>(S::fma(x, V(1.0F / 6.0F), V(0.5F)), V(0.0F)), V(1.0F));
}

}  // namespace samebit::math
