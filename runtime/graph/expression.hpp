#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/opcode.hpp"
#include "samebit/tensor.hpp"

namespace samebit {

struct Instruction {
  Opcode opcode = Opcode::kInput;
  DataType type = DataType::kFloat32;  ///< Of the result. Only kCast mixes number types.
  uint8_t a = 0;                       ///< Indices of earlier instructions; unused ones are 0.
  uint8_t b = 0;
  uint8_t c = 0;
  uint64_t bits = 0;

  bool operator==(const Instruction&) const = default;
};

/// A straight-line program that is applied to each element. Its value is that of its last instruction.
using Expression = std::vector<Instruction>;

/// Limits that let an expression's registers live on the stack, or in a GPU's registers.
inline constexpr int kMaxInstructions = 64;
inline constexpr int kMaxOperands = 11;

/// How many of a, b and c name earlier instructions.
int arity(Opcode opcode);
/// In lower case, such as "hard_swish".
const char* name_of(Opcode opcode);

Instruction float_constant(float value);
/// The value of an instruction that is a float32 constant.
std::optional<float> as_float_constant(const Instruction& instruction);

}  // namespace samebit
