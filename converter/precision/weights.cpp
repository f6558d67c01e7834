#include "converter/precision/weights.hpp"

#include <algorithm>
#include <cmath>

#include "converter/precision/roles.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::precision {
namespace {

std::string too_large(const std::string& what, float magnitude) {
  if (std::isfinite(round_to_half(magnitude))) return "";
  return text("its ", what, " reaches ", double{magnitude}, ", beyond fp16's largest number, 65504");
}

/// Whether the constant is a bias: several numbers that are only added. One number may be an epsilon.
bool is_bias(const Layer& layer, ValueId value, const Tensor& constant) {
  if (is_one_of<op::Conv, op::ConvTranspose>(layer.primitive) && layer.inputs.size() > 2 &&
      value == layer.inputs[2])
    return true;
  const auto loads_it = [&](const Instruction& step) {
    if (step.opcode != Opcode::kInput) return false;
    return step.a > 0 ? layer.operands[step.a - 1] == value
                      : layer.as<op::Elementwise>() && layer.inputs[0] == value;
  };
  const auto only_adds_it = [&](const Instruction& step) {
    const uint8_t arguments[] = {step.a, step.b, step.c};
    const int factors = step.opcode == Opcode::kAdd   ? 0
                        : step.opcode == Opcode::kFma ? 2
                                                      : arity(step.opcode);
    return std::none_of(arguments, arguments + factors,
                        [&](uint8_t i) { return loads_it(layer.expression[i]); });
  };
  const Expression& steps = layer.expression;
  return constant.count() > 1 && std::any_of(steps.begin(), steps.end(), loads_it) &&
         std::all_of(steps.begin(), steps.end(), only_adds_it);
}

}  // namespace

float largest_magnitude(const Tensor& tensor) {
  if (!tensor || tensor.type != DataType::kFloat32) return 0;
  // Magnitudes order as their bits do.
  constexpr int32_t kInfinity = 0x7F800000;
  int32_t largest = 0;
  for (const float x : std::span(tensor.as<float>(), tensor.count())) {
    const int32_t bits = std::bit_cast<int32_t>(x) & INT32_MAX;
    largest = std::max(largest, bits < kInfinity ? bits : 0);
  }
  return std::bit_cast<float>(largest);
}

bool has_one_sign(const Tensor& tensor) {
  if (!tensor || tensor.type != DataType::kFloat32 || tensor.count() < 2) return false;
  const std::span all(tensor.as<const float>(), tensor.count());
  return std::ranges::all_of(all, [](float x) { return x >= 0; }) ||
         std::ranges::all_of(all, [](float x) { return x <= 0; });
}

std::string misfit_in_expression(const Expression& expression) {
  for (const Instruction& step : expression) {
    const uint8_t arguments[] = {step.a, step.b, step.c};
    for (int i = 0; i < arity(step.opcode); ++i) {
      const float magnitude = std::abs(as_float_constant(expression[arguments[i]]).value_or(0));
      if (magnitude == 0 || !std::isfinite(magnitude)) continue;
      if (round_to_half(magnitude) == 0) return text("its constant ", double{magnitude}, " is zero in fp16");
      // A bound that no fp16 number reaches may as well be infinite.
      const bool is_bound =
          step.opcode == Opcode::kClamp || step.opcode == Opcode::kMin || step.opcode == Opcode::kMax;
      if (std::string cause = too_large("constant", magnitude); !is_bound && !cause.empty()) return cause;
    }
  }
  return "";
}

std::string misfit(const Graph& graph, const Layer& layer, Precision precision,
                   std::span<const Tensor> constants) {
  switch (storage_type(precision)) {
    case StorageType::kFloat32: return "";
    case StorageType::kFloat16: break;
  }
  for (const ValueId value : data_reads(layer)) {
    const float magnitude = largest_magnitude(constants[value]);
    const std::string& name = graph.values[value].name;
    const std::string what = name.empty() ? "weight (after folding)" : text("weight \"", name, "\"");
    if (std::string cause = too_large(what, magnitude); !cause.empty()) return cause;
    // A bias that small is lost in the output's rounding anyway.
    if (magnitude > 0 && magnitude < kSmallestNormalHalf && !is_bias(layer, value, constants[value])) {
      return text("its ", what, " is at most ", double{magnitude}, ", below fp16's normal numbers");
    }
  }
  return computes_in_halves(precision) && layer.as<op::Elementwise>() ? misfit_in_expression(layer.expression)
                                                                      : "";
}

void narrow_weights(Graph& graph) {
  std::vector<bool> needed_wide(graph.values.size());
  for (const GraphOutput& output : graph.outputs) needed_wide[output.value] = true;
  for (const Layer& layer : graph.layers) {
    size_t index = 0;
    for (const ValueId value : layer.reads_by_index()) {
      if (!rounds_read(layer, index++) && value != kAbsent) needed_wide[value] = true;
    }
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    Tensor& constant = graph.values[id].constant;
    if (constant && constant.type == DataType::kFloat32 && !needed_wide[id])
      constant = narrowed_to_half(constant);
  }
}

}  // namespace samebit::precision
