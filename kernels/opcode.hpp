#pragma once

#include <cstdint>

namespace samebit {

/// The operations of an element-wise expression, on the results a, b and c of earlier instructions.
/// The numbers are stored in model files: append only. docs/reference/numerics.md defines every corner.
enum class Opcode : uint8_t {
  kInput,     ///< Tensor number `a`: 0 is the primitive's result, i is the layer's operand i - 1.
  kConstant,  ///< `bits`, the element's bytes in little-endian order.
  kCast,      ///< a, to the instruction's type.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFma,    ///< a * b + c, rounded once.
  kMin,    ///< IEEE 754 minimum: a NaN wins, and -0 is below +0.
  kMax,    ///< IEEE 754 maximum.
  kClamp,  ///< t = a < b ? b : a, then t > c ? c : t. A NaN passes through.
  kPrelu,  ///< a < 0 ? a * b : a.
  kMod,    ///< With the sign of b.
  kFmod,   ///< With the sign of a.
  kPow,
  kNegate,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,  ///< Halves go to even.
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kErf,
  kSigmoid,
  kHardSwish,  ///< a * clamp(fma(a, 1 / 6, 1 / 2), 0, 1).
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kEqual,  ///< This and the next three give bool.
  kLess,
  kLessEqual,
  kIsNan,
  kAnd,  ///< This and the next two also take integers, bit by bit.
  kOr,
  kXor,
  kNot,
  kSelect,    ///< a ? b : c.
  kExpm1F32,  ///< This and the rest take only float32, and have vector forms. Their namesakes work in double.
  kLog1pF32,
  kSinF32,
  kCosF32,
  kAtanF32,
  kPowF32,
};

inline constexpr int kOpcodeCount = static_cast<int>(Opcode::kPowF32) + 1;

[[gnu::always_inline]] constexpr bool is_comparison(Opcode opcode) {
  return opcode >= Opcode::kEqual && opcode <= Opcode::kIsNan;
}

/// True of the comparisons, the logical operations and the selection.
[[gnu::always_inline]] constexpr bool works_on_bools(Opcode opcode) {
  return opcode >= Opcode::kEqual && opcode <= Opcode::kSelect;
}

/// Whether it takes many instructions, as a root or an exponential does.
[[gnu::always_inline]] constexpr bool is_function(Opcode opcode) {
  return (opcode >= Opcode::kSqrt && opcode <= Opcode::kAtan && opcode != Opcode::kHardSwish) ||
         opcode >= Opcode::kExpm1F32;
}

/// What the float32 instructions of an expression compute in.
enum class ExpressionMath : uint8_t {
  kFloat32,
  kRounded,  ///< Each result is rounded to fp16, as in an Elementwise layer in fp16-math.
  kHalf,     ///< And sigmoid and hard-swish are those of half_functions.hpp, as after fp16 totals.
};

}  // namespace samebit
