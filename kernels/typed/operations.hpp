#pragma once

#include <limits>

#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

/// At -O2, GCC leaves some of these loops scalar unless it is told. Clang needs no telling.
#if defined(__clang__) || defined(__OPTIMIZE_SIZE__)
#define SAMEBIT_VECTORIZE
#else
#define SAMEBIT_VECTORIZE _Pragma("omp simd")
#endif

/// Element-wise operations on integers and bools, comparisons and casts. Their bits are the same however they
/// are computed, so they are plain loops, which the compiler turns into each instruction set's vectors.
namespace samebit::kernels {

/// With no remainder and no overlap, a compiler needs no second copy of the loop.
template <class S, class To, class From, class Function>
[[gnu::noinline]] void map_units(To* __restrict to, const From* __restrict a, const From* __restrict b,
                                 int64_t count, Function function) {
  count &= -TypedOperation::kUnit;
  SAMEBIT_VECTORIZE
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(function(a[i], b[i]));
}

template <class S, class T>
[[gnu::noinline]] void select_units(T* __restrict to, const uint8_t* __restrict conditions,
                                    const T* __restrict a, const T* __restrict b, int64_t count) {
  count &= -TypedOperation::kUnit;
  SAMEBIT_VECTORIZE
  for (int64_t i = 0; i < count; ++i) to[i] = b[i] ^ ((a[i] ^ b[i]) & static_cast<T>(-T{conditions[i]}));
}

/// Truncates and saturates, and a NaN gives 0. It masks bits, since a compiler keeps a branch around a
/// conversion that could trap.
template <class To>
SAMEBIT_INLINE To saturated(float x) {
  using Limits = std::numeric_limits<To>;
  using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
  const int32_t high = x >= static_cast<float>(Limits::max()), low = x <= static_cast<float>(Limits::min());
  const int32_t inside = (x == x) - high - low;
  const auto whole = static_cast<Wide>(__builtin_bit_cast(float, __builtin_bit_cast(int32_t, x) & -inside));
  return static_cast<To>(whole | (Limits::max() & -Wide{high}) | (Limits::min() & -Wide{low}));
}

/// No instruction set divides integers in vectors. A divisor of 0 gives 0, and one of -1 must not trap.
template <class S, class T>
[[gnu::noinline]] void divide_units(Opcode opcode, T* to, const T* a, const T* b, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const bool is_special = b[i] == 0 || (std::is_signed_v<T> && b[i] == T(-1));
    const auto quotient = static_cast<T>(is_special ? std::make_unsigned_t<T>(a[i]) * b[i] : a[i] / b[i]);
    const auto rest = static_cast<T>(is_special ? 0 : a[i] % b[i]);
    const bool is_moved = opcode == Opcode::kMod && rest != 0 && std::is_signed_v<T> && (rest ^ b[i]) < 0;
    to[i] = opcode == Opcode::kDivide ? quotient : static_cast<T>(is_moved ? rest + b[i] : rest);
  }
}

template <class S, class T>
SAMEBIT_INLINE void operate_on(const TypedOperation& operation, void* output, const void* const inputs[3],
                               int64_t count) {
  const auto map = [&]<class To>(To, auto function) SAMEBIT_INLINE_LAMBDA {
    map_units<S>(static_cast<To*>(output), static_cast<const T*>(inputs[0]), static_cast<const T*>(inputs[1]),
                 count, function);
  };
#define SAMEBIT_CASE(label, To, result) \
  case label: return map(To{}, [](T a, [[maybe_unused]] T b) SAMEBIT_INLINE_LAMBDA { return result; })
  const auto cast = [&]<class To>(To) SAMEBIT_INLINE_LAMBDA {
    if constexpr (std::is_floating_point_v<T> && std::is_integral_v<To>) {
      map(To{}, [](T a, T) SAMEBIT_INLINE_LAMBDA { return saturated<To>(a); });
    } else {
      map(To{}, [](T a, T) SAMEBIT_INLINE_LAMBDA { return a; });
    }
  };
  switch (operation.opcode) {
    case Opcode::kCast:
      switch (operation.output) {
        case Lane::kUint8: return cast(uint8_t{});
        case Lane::kInt32: return cast(int32_t{});
        case Lane::kInt64: return cast(int64_t{});
        case Lane::kFloat: return cast(float{}); SAMEBIT_CASE(Lane::kBool, uint8_t, a != 0);
      }
      return;
      SAMEBIT_CASE(Opcode::kEqual, uint8_t, a == b);
      SAMEBIT_CASE(Opcode::kLess, uint8_t, a < b);
      SAMEBIT_CASE(Opcode::kLessEqual, uint8_t, a <= b);
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::make_unsigned_t<T>;
    switch (operation.opcode) {
      SAMEBIT_CASE(Opcode::kAdd, T, Wrapping(a) + Wrapping(b));
      SAMEBIT_CASE(Opcode::kSubtract, T, Wrapping(a) - Wrapping(b));
      SAMEBIT_CASE(Opcode::kMultiply, T, Wrapping(a) * Wrapping(b));
      SAMEBIT_CASE(Opcode::kMin, T, b < a ? b : a);
      SAMEBIT_CASE(Opcode::kMax, T, a < b ? b : a);
      SAMEBIT_CASE(Opcode::kAnd, T, a & b);
      SAMEBIT_CASE(Opcode::kOr, T, a | b);
      SAMEBIT_CASE(Opcode::kXor, T, a ^ b);
      SAMEBIT_CASE(Opcode::kNot, T, a ^ 1);
      case Opcode::kDivide:
      case Opcode::kMod:
      case Opcode::kFmod:
        return divide_units<S>(operation.opcode, static_cast<T*>(output), static_cast<const T*>(inputs[0]),
                               static_cast<const T*>(inputs[1]), count);
      default:
        return select_units<S>(static_cast<T*>(output), static_cast<const uint8_t*>(inputs[0]),
                               static_cast<const T*>(inputs[1]), static_cast<const T*>(inputs[2]), count);
    }
  }
#undef SAMEBIT_CASE
}

template <class S>
void typed_operation(const TypedOperation& operation, void* output, const void* const inputs[3],
                     int64_t count) {
  switch (operation.input) {
    case Lane::kBool:
    case Lane::kUint8: return operate_on<S, uint8_t>(operation, output, inputs, count);
    case Lane::kInt64: return operate_on<S, int64_t>(operation, output, inputs, count);
    case Lane::kFloat:
      if (operation.opcode != Opcode::kSelect) return operate_on<S, float>(operation, output, inputs, count);
      [[fallthrough]];  // Selecting only moves bits.
    case Lane::kInt32: return operate_on<S, int32_t>(operation, output, inputs, count);
  }
}

}  // namespace samebit::kernels
