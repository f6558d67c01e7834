#pragma once

#include <cstdint>
#include <xsimd/xsimd.hpp>

#include "kernels/half.hpp"

namespace samebit::kernels {

/// The lane operations (see scalar.hpp) that xsimd gives with the same bits on every architecture. Each
/// instruction set adds the rest: xsimd's fma is not always fused, its min, max and negation differ on NaN
/// and signed zero, and it has no masked tails.
template <class Arch>
struct Batch {
  using V = xsimd::batch<float, Arch>;
  using Element = float;
  using Int = xsimd::batch<int32_t, Arch>;
  using Mask = xsimd::batch_bool<float, Arch>;
  static constexpr int kLanes = V::size;

  static V load(const float* from) { return V::load_unaligned(from); }
  static Int load(const int32_t* from) { return Int::load_unaligned(from); }
  static void store(float* to, V x) { x.store_unaligned(to); }

  static V sqrt(V x) { return xsimd::sqrt(x); }
  static V negate(V x) { return x ^ V(-0.0F); }
  static V select(Mask mask, V a, V b) { return xsimd::select(mask, a, b); }
  static bool any(Mask mask) { return xsimd::any(mask); }
  static V to_float(Int x) { return xsimd::to_float(x); }
};

}  // namespace samebit::kernels
