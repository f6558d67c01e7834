#include <algorithm>

#include "runtime/primitives/infer.hpp"

namespace samebit {
namespace {

double elements(const Shape& shape, int first_axis = 0) {
  return static_cast<double>(shape.part(first_axis, shape.rank()).count());
}

/// An estimate where the work depends on data or on a filter's width. Moving elements counts as nothing.
double primitive_flops(const Layer& layer, std::span<const Fact> facts, const Shape& y) {
  const auto input = [&](size_t index) -> const Shape& { return facts[layer.inputs[index]].shape; };
  const Shape& x = input(0);
  if (layer.as<op::Conv>() || layer.as<op::DeformConv>()) return 2 * elements(y) * elements(input(1), 1);
  if (layer.as<op::ConvTranspose>()) return 2 * elements(x) * elements(input(1), 1);
  if (layer.as<op::MatMul>()) return 2 * elements(y) * elements(x, x.rank() - 1);
  if (const auto* pool = layer.as<op::Pool>()) return elements(y) * elements(Shape(pool->kernel));
  if (layer.as<op::Softmax>()) return 5 * elements(x);
  if (layer.as<op::Reduce>() || layer.as<op::ArgMax>() || layer.as<op::CumSum>() || layer.as<op::TopK>()) {
    return elements(x);
  }
  if (layer.as<op::RoiAlign>()) return 8 * elements(y);
  const auto* resize = layer.as<op::Resize>();
  const auto* grid = layer.as<op::GridSample>();
  if (!resize && !grid) return 0;
  const op::Interpolation interpolation = resize ? resize->interpolation : grid->interpolation;
  if (interpolation == op::Interpolation::Nearest) return 0;
  return (interpolation == op::Interpolation::Linear ? 8 : 32) * elements(y);
}

}  // namespace

int64_t count_flops(const Layer& layer, std::span<const Fact> facts) {
  const Fact result = infer_primitive(layer, facts)[0];
  if (result.dead) return 0;
  const Fact& output = facts[layer.outputs[0]];
  if (layer.body || !result.is_fixed() || !output.is_fixed()) return kDynamic;
  for (const ValueId id : layer.reads()) {
    if (!facts[id].dead && !facts[id].is_fixed()) return kDynamic;
  }
  double flops = primitive_flops(layer, facts, result.shape);
  for (const Instruction& instruction : layer.expression) {
    if (instruction.opcode < Opcode::kAdd) continue;
    flops += (instruction.opcode == Opcode::kFma ? 2 : 1) * elements(output.shape);
  }
  return static_cast<int64_t>(std::min(flops, 0x1p62));
}

}  // namespace samebit
