#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace samebit {

/// A fused multiply-add for a CPU that has none, when rounding to nearest. `Wide` must hold any product of
/// two `Narrow` exactly. The sum is rounded to odd there, after which a second rounding does no harm (Boldo
/// and Melquiond's method).
template <class Wide, class Narrow>
Narrow soft_fma(Narrow a, Narrow b, Narrow c) {
  const Wide product = Wide{a} * b, sum = product + c;
  const Wide part = sum - product;
  const Wide error =
      (product - (sum - part)) + (c - part);  // Knuth's exact one; NaN if the sum is not finite.
  if (!(error < 0 || error > 0)) return static_cast<Narrow>(sum);
  using Bits = std::conditional_t<sizeof(Wide) == 8, uint64_t, unsigned __int128>;
  const Bits towards_zero = std::bit_cast<Bits>(sum) - ((error < 0) != (sum < 0) ? 1 : 0);
  return static_cast<Narrow>(std::bit_cast<Wide>(towards_zero | 1));
}

}  // namespace samebit
