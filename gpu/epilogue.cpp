#include "gpu/epilogue.hpp"

#include <algorithm>

#include "kernels/kernels.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/arithmetic.hpp"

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
      const float number = type == DataType::kBool ? static_cast<float>((bits & 0xFF) != 0)
                                                   : load_as<float>(Tensor::borrow({type, {}, &bits}), 0);
      value = constant(rounds ? round_to_half(number) : number);
    } else if (opcode == Opcode::kCast) {
      value = results[a];
      // A quantizer, which can mostly do without an emulated multiply-add.
      if (const Node& whole = nodes[value];
          is_byte(type) && whole.function == "op_round" && nodes[whole.arguments[0]].function == "op_fma")
        value = call("whole_fma", nodes[whole.arguments[0]].arguments);
      if (type != DataType::kFloat32) then(text("to_", type).c_str());
      if (rounds && is_foreign(expression[a].type)) then("round_to_half");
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

int Epilogue::cost(const Arithmetic& arithmetic) const {
  struct Long {
    std::string_view word;  ///< Part of a function's name.
    int multiply_adds, others;
  };
  constexpr Long kLong[] = {{"fma", 1, 0},   {"hard_swish", 1, 5}, {"divide", 0, 60},
                            {"sqrt", 0, 60}, {"exp", 8, 20},       {"log", 10, 90},
                            {"tan", 8, 80},  {"erf", 13, 15},      {"sigmoid", 8, 80}};
  const std::vector<bool> is_used = used_nodes();
  int total = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].kind != Node::Kind::kCall || !is_used[i]) continue;
    const Long* found = std::ranges::find_if(
        kLong, [&](const Long& each) { return nodes[i].function.find(each.word) != std::string::npos; });
    total += found == std::end(kLong)
                 ? 3
                 : found->others + found->multiply_adds * (arithmetic.fma ? 1 : kEmulationCost);
  }
  return total;
}

std::vector<bool> Epilogue::used_nodes() const {
  std::vector<bool> is_used(nodes.size());
  is_used[value] = true;
  for (int i = value; i > 0; --i) {
    if (!is_used[i] || nodes[i].kind != Node::Kind::kCall) continue;
    for (const int argument : nodes[i].arguments) is_used[argument] = true;
  }
  return is_used;
}

bool has_shader(const Expression& expression) {
  const auto fits = [&](const Instruction& instruction) {
    const auto& [opcode, type, a, b, c, bits] = instruction;
    if (is_foreign(type)) return opcode == Opcode::kInput || opcode == Opcode::kConstant;
    if (arity(opcode) > 0 && is_foreign(expression[a].type))
      return opcode == Opcode::kCast && type == DataType::kFloat32;
    if (is_byte(type))
      return opcode == Opcode::kInput || (opcode == Opcode::kCast && !is_byte(expression[a].type));
    // These need wide integers or doubles.
    const bool is_wide = opcode == Opcode::kSinF32 || opcode == Opcode::kCosF32 || opcode == Opcode::kPowF32;
    return opcode <= Opcode::kCast || (kernels::has_kernel(opcode) && !is_wide);
  };
  return std::ranges::all_of(expression, fits);
}

bool is_light(const Expression& expression) {
  const auto is_long = [](const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    return opcode == Opcode::kDivide || is_function(opcode);
  };
  return expression.size() <= 24 && std::count_if(expression.begin(), expression.end(), is_long) <= 1;
}

}  // namespace samebit::gpu
