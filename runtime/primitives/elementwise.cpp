#include <algorithm>
#include <array>

#include "kernels/half_functions.hpp"
#include "kernels/simd/scalar.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/precision.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit {
namespace {

using enum Opcode;

/// Elements that each instruction works on at a time: enough to hide its dispatch, and 32 KB of stack in all.
constexpr int kBlock = 64;

/// The operations that kernels/half_functions.hpp asks for.
struct HalfLane : kernels::Scalar {
  static V fma(V a, V b, V c) { return half_fma(a, b, c); }
  static V rounded(V x) { return samebit::round_to_half(x); }
  static V half_power_of_two(V exponent) {
    return rounded(from_bits(bits(exponent - math::kHalfRounder + math::detail::kRounder) << 23));
  }
};

bool accepts(Opcode opcode, DataType type) {
  if (opcode == kSelect) return true;
  if (opcode >= kExpm1F32) return type == DataType::kFloat32;
  if (type == DataType::kFloat16) return false;
  if (opcode >= kAnd && opcode <= kNot) return opcode == kNot ? type == DataType::kBool : !is_float(type);
  if ((opcode >= kSqrt && opcode <= kAtan) || opcode == kIsNan) return is_float(type);
  return type != DataType::kBool || opcode == kMin || opcode == kMax || opcode >= kEqual;
}

/// The type that an instruction gives, once its arguments are found sound.
DataType result_type(const Expression& expression, size_t position, const Inputs& inputs) {
  const Instruction& instruction = expression[position];
  const Opcode opcode = instruction.opcode;
  require(static_cast<int>(opcode) < kOpcodeCount && size_of(instruction.type) != 0, "instruction ", position,
          " has an opcode or type that this release does not know");
  const std::array<size_t, 3> arguments = {instruction.a, instruction.b, instruction.c};
  for (int i = 0; i < arity(opcode); ++i) {
    require(arguments[i] < position, "instruction ", position, " reads the later instruction ", arguments[i]);
  }
  for (int i = opcode == kInput ? 1 : arity(opcode); i < 3; ++i)
    require(arguments[i] == 0, "instruction ", position, " has more arguments than ", name_of(opcode),
            " takes");
  if (opcode == kInput) {
    require(inputs.has(instruction.a), "instruction ", position, " reads a missing operand");
    return inputs[instruction.a].type;
  }
  if (opcode == kConstant || opcode == kCast) return instruction.type;

  const int first = opcode == kSelect ? 1 : 0;
  const DataType type = expression[arguments[first]].type;
  for (int i = 0; i < arity(opcode); ++i) {
    const DataType expected = i < first ? DataType::kBool : type;
    require(expression[arguments[i]].type == expected, name_of(opcode), " is given ",
            expression[arguments[i]].type, " where it needs ", expected);
  }
  require(accepts(opcode, type), name_of(opcode), " does not take ", type);
  return is_comparison(opcode) ? DataType::kBool : type;
}

}  // namespace

rules::TensorType rules::infer(const op::Elementwise&, const Inputs& in) {
  in.expect(1);
  return {in[0].type, in.shape(0)};
}

rules::TensorType rules::infer(const Expression& expression, const Inputs& in) {
  require(expression.size() <= kMaxInstructions && in.size() <= kMaxOperands + 1,
          "an expression has at most ", kMaxInstructions, " instructions and ", kMaxOperands, " operands");
  for (size_t position = 0; position < expression.size(); ++position) {
    const DataType type = result_type(expression, position, in);
    require(type == expression[position].type, "instruction ", position, " gives ", type, ", not ",
            expression[position].type);
  }
  Shape shape;
  bool ranked = true;
  for (size_t i = 0; i < in.size(); ++i) {
    if (in[i].ranked) shape = broadcast(shape, in[i].shape);
    ranked = ranked && in[i].ranked;
  }
  return {expression.back().type, ranked ? std::optional(shape) : std::nullopt};
}

void run_expression(const Expression& expression, std::span<const Tensor> inputs, const Tensor& output,
                    ExpressionMath kind) {
  if (output.count() == 0) return;
  Shape extents = output.shape;
  std::array<Shape, kMaxOperands + 1> strides;
  for (size_t i = 0; i < inputs.size(); ++i) strides[i] = broadcast_strides(inputs[i].shape, extents.rank());
  merge_axes(extents, {strides.data(), inputs.size()});
  const int last = extents.rank() - 1;
  const Shape rows = extents.part(0, last);

  std::array<std::array<Word, kBlock>, kMaxInstructions> registers;
  Shape row = Shape::filled(last, 0);
  int64_t written = 0;
  do {
    for (int64_t column = 0; column < extents[last]; column += kBlock) {
      const int count = static_cast<int>(std::min<int64_t>(kBlock, extents[last] - column));
      for (size_t position = 0; position < expression.size(); ++position) {
        const auto& [opcode, type, a, b, c, bits] = expression[position];
        Word* result = registers[position].data();
        const bool in_half = kind != ExpressionMath::kFloat32 && type == DataType::kFloat32;
        if (opcode == kInput) {
          const int64_t stride = strides[a][last];
          load_words(inputs[a], offset_of(row, strides[a]) + column * stride, stride, count, result);
        } else if (opcode == kConstant) {
          if (written == 0) std::fill_n(result, count, wrap(static_cast<Word>(bits), type));
        } else if (opcode == kCast) {
          for (int i = 0; i < count; ++i) result[i] = cast(registers[a][i], expression[a].type, type);
        } else if (opcode == kFma && in_half) {
          for (int i = 0; i < count; ++i) {
            result[i] = to_word(half_fma(from_word<float>(registers[a][i]), from_word<float>(registers[b][i]),
                                         from_word<float>(registers[c][i])));
          }
        } else if (in_half && kind == ExpressionMath::kHalf && (opcode == kSigmoid || opcode == kHardSwish)) {
          const auto function =
              opcode == kSigmoid ? math::half_sigmoid<HalfLane> : math::half_hard_swish<HalfLane>;
          for (int i = 0; i < count; ++i) result[i] = to_word(function(from_word<float>(registers[a][i])));
        } else {
          const int used = arity(opcode);
          apply(opcode, expression[a].type, registers[a].data(), registers[used > 1 ? b : a].data(),
                registers[used > 2 ? c : a].data(), count, result);
        }
        // float32 has over twice the bits of fp16, so this second rounding of + - * / and sqrt is harmless.
        for (int i = 0; in_half && i < count; ++i)
          result[i] = to_word(round_to_half(from_word<float>(result[i])));
      }
      store_words(output, written, count, registers[expression.size() - 1].data());
      written += count;
    }
  } while (next_index(row, rows));
}

}  // namespace samebit
