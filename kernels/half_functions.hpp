#pragma once

#include "kernels/math.hpp"

/// The two functions that a layer with fp16 totals computes in fp16 steps. Every operation and constant here
/// defines output bits. `H` is a set of fp16 lane operations: its `fma` rounds once, `rounded` rounds the
/// result of an operator, and `half_power_of_two` is below.
namespace samebit::math {

/// Adding this to a small fp16 number rounds it to an integer n, and leaves n + 15 in the sum's low bits.
/// `half_power_of_two` takes such a sum to 2^n, for n in [-14, 16]. The last of those is infinite.
inline constexpr float kHalfRounder = 1536 + 15;

/// 1 / (1 + 2^n e^-r), where x = r - n ln 2. It is 0 below about -10.7.
template <class H>
[[gnu::always_inline]] inline typename H::V half_sigmoid(typename H::V x) {
  using V = typename H::V;
  const V bounded = bounded_above<H>(bounded_below<H>(x, V(-11.0F)), V(10.0F));
  const V exponent = H::fma(bounded, V(-0x1.714p0F), V(kHalfRounder));
  const V n = exponent - V(kHalfRounder);
  const V r = H::fma(n, V(-0x1.bdp-13F), H::fma(n, V(0x1.63p-1F), bounded));
  const V e = detail::polynomial<H>(r, -0x1.57p-3F, 0x1.02p-1F, -1.0F, 1.0F);
  return H::rounded(V(1.0F) / H::fma(e, H::half_power_of_two(exponent), V(1.0F)));
}

template <class H>
[[gnu::always_inline]] inline typename H::V half_hard_swish(typename H::V x) {
  using V = typename H::V;
  const V line = H::fma(x, V(0x1.554p-3F), V(0.5F));
  return H::rounded(x * bounded_above<H>(bounded_below<H>(line, V(0.0F)), V(1.0F)));
}

}  // namespace samebit::math
