#include "gpu/epilogue.hpp"

#include <algorithm>
#include "runtime/primitives/int8.hpp"

#include "kernels/kernels.hpp"
#include "runtime/base/failure.hpp"

namespace samebit::gpu {

int Epilogue::operand(const View& view) {
  nodes.push_back({Node::Kind::kOperand, {}, {static_cast<int>(operands.size())}});
  operands.push_back(view);
  return static_cast<int>(nodes.size()) - 1;
}

int Epilogue::constant(float number) {
  nodes.push_back({Node::Kind::kConstant, {}, {static_cast<int>(constants.size())}});
  constants.push_back(number);
  return static_cast<int>(nodes.size()) - 1;
}

int Epilogue::call(std::string function, std::vector<int> arguments) {
  nodes.push_back({Node::Kind::kCall, std::move(function), std::move(arguments)});
  return static_cast<int>(nodes.size()) - 1;
}

Epilogue& Epilogue::then(const char* function, std::initializer_list<int> others) {
  std::vector<int> arguments{value};
  arguments.insert(arguments.end(), others);
  value = call(function, std::move(arguments));
  return *this;
}

void Epilogue::then(const Expression& expression, std::span<const View> reads, ExpressionMath kind) {
  std::vector<int> tensors(reads.size() + 1, -1);
  tensors[0] = value;
  std::vector<int> results;
  for (const Instruction& instruction : expression) {
    const auto& [opcode, type, a, b, c, bits] = instruction;
    const bool rounds = kind != ExpressionMath::kFloat32 && type == DataType::kFloat32;
    if (opcode == Opcode::kInput) {
      if (tensors[a] < 0) tensors[a] = operand(reads[a - 1]);
      value = type == DataType::kBool ? call("to_bool", {tensors[a]}) : tensors[a];
    } else if (opcode == Opcode::kConstant) {
      const float number = as_float_constant(instruction).value_or((bits & 0xFF) != 0 ? 1 : 0);
      value = constant(rounds ? round_to_half(number) : number);
    } else if (opcode == Opcode::kCast) {
      value = type == DataType::kFloat32 ? results[a] : call(text("to_", type), {results[a]});
    } else {
      const uint8_t sources[] = {a, b, c};
      std::vector<int> arguments(arity(opcode));
      for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = results[sources[i]];
      const bool is_function = opcode == Opcode::kSigmoid || opcode == Opcode::kHardSwish;
      const bool has_half_form =
          rounds && (opcode == Opcode::kFma || (is_function && kind == ExpressionMath::kHalf));
      value = call(text(has_half_form ? "half_" : "op_", name_of(opcode)), arguments);
      if (rounds && !has_half_form) then("round_to_half");
    }
    results.push_back(value);
  }
}

bool has_shader(const Expression& expression) {
  const auto fits = [&](const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    if (is_byte(instruction.type))
      return opcode == Opcode::kInput ||
             (opcode == Opcode::kCast && !is_byte(expression[instruction.a].type));
    if (instruction.type != DataType::kFloat32 && instruction.type != DataType::kBool) return false;
    // These need wide integers or doubles.
    const bool is_wide = opcode == Opcode::kSinF32 || opcode == Opcode::kCosF32 || opcode == Opcode::kPowF32;
    return opcode <= Opcode::kCast || (kernels::has_kernel(opcode) && !is_wide);
  };
  return expression.empty() || (expression.back().type != DataType::kBool &&
                                std::all_of(expression.begin(), expression.end(), fits));
}

bool is_light(const Expression& expression) {
  const auto is_long = [](const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    return opcode == Opcode::kDivide || is_function(opcode);
  };
  return expression.size() <= 24 && std::count_if(expression.begin(), expression.end(), is_long) <= 1;
}

}  // namespace samebit::gpu
