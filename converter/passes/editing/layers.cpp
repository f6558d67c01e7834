#include "converter/passes/editing/layers.hpp"

#include <algorithm>
#include <limits>

#include "runtime/primitives/evaluate.hpp"

namespace samebit::passes {

bool only_reshapes(const Layer& layer) {
  return layer.as<op::Reshape>() || layer.as<op::Squeeze>() || layer.as<op::Unsqueeze>();
}

bool has_float32_expression(const Layer& layer) {
  return std::all_of(layer.expression.begin(), layer.expression.end(),
                     [](const Instruction& step) { return step.type == DataType::kFloat32; });
}

Layer without_expression(Layer layer) {
  layer.expression.clear();
  layer.operands.clear();
  return layer;
}

Layer expression_of(const Layer& layer, ValueId x) {
  return {op::Elementwise(), {x}, {}, layer.expression, layer.operands, layer.origins};
}

ValueId optional_input(const Layer& layer, size_t index) {
  return index < layer.inputs.size() ? layer.inputs[index] : kAbsent;
}

void add_origins(Layer& layer, const Layer& absorbed) {
  std::vector<Origin>& origins = layer.origins;
  const auto own = std::ssize(origins);
  for (const Origin& origin : absorbed.origins) {
    if (origins.size() < kMaxOrigins && std::count(origins.begin(), origins.begin() + own, origin) == 0)
      origins.push_back(origin);
  }
}

bool comes_from(const Layer& layer, const std::set<std::string>& nodes) {
  return std::any_of(layer.origins.begin(), layer.origins.end(),
                     [&](const Origin& origin) { return nodes.contains(origin.node); });
}

bool has_repeats(std::vector<ValueId> values) {
  std::sort(values.begin(), values.end());
  return std::adjacent_find(values.begin(), values.end()) != values.end();
}

std::vector<int64_t> transpose_order(const op::Transpose& transpose) {
  std::vector<int64_t> order = transpose.order;
  for (int64_t& axis : order) axis = resolve_axis(axis, static_cast<int>(order.size()));
  return order;
}

std::optional<std::vector<int>> sliced_axes(const Layer& layer, std::span<const Fact> facts) {
  if (!layer.as<op::Slice>()) return std::nullopt;
  const Fact& input = facts[layer.inputs[0]];
  const Fact& starts = facts[layer.inputs[1]];
  const ValueId axes = optional_input(layer, 3);
  if (!input.ranked || !starts.is_fixed() || (axes != kAbsent && !facts[axes].is_constant()))
    return std::nullopt;

  const auto entry = [&](size_t index, int64_t i, int64_t fallback) -> std::optional<int64_t> {
    const ValueId list = optional_input(layer, index);
    if (list == kAbsent) return fallback;
    if (!facts[list].is_constant()) return std::nullopt;
    return integers(facts[list].value).at(i);
  };
  std::vector<int> sliced;
  for (int64_t i = 0; i < starts.shape.count(); ++i) {
    const int axis = resolve_axis(*entry(3, i, i), input.shape.rank());
    // Exporters write "to the end" as the largest int32 or int64.
    const int64_t end =
        input.shape[axis] == kDynamic ? std::numeric_limits<int32_t>::max() : input.shape[axis];
    const bool is_whole = entry(1, i, 0) == 0 && entry(2, i, 0) >= end && entry(4, i, 1) == 1;
    if (!is_whole) sliced.push_back(axis);
  }
  return sliced;
}

Tensor evaluate_primitive(const Primitive& primitive, std::vector<Tensor> inputs) {
  Layer layer{primitive};
  for (const Tensor& input : inputs) {
    layer.inputs.push_back(input ? static_cast<ValueId>(layer.inputs.size()) : kAbsent);
  }
  layer.outputs.assign(1, static_cast<ValueId>(inputs.size()));
  inputs.emplace_back();
  evaluate_layer(layer, inputs);
  return inputs.back();
}

std::vector<int64_t> integers(const Tensor& tensor) {
  if (tensor.type == DataType::kInt32) return {tensor.as<int32_t>(), tensor.as<int32_t>() + tensor.count()};
  return {tensor.as<int64_t>(), tensor.as<int64_t>() + tensor.count()};
}

bool all_equal(std::span<const int64_t> numbers, int64_t number) {
  return std::count(numbers.begin(), numbers.end(), number) == std::ssize(numbers);
}

Shape with_rank(const Shape& shape, int rank) {
  Shape result = Shape::filled(rank - shape.rank(), 1);
  for (const int64_t extent : shape) result.push_back(extent);
  return result;
}

Shape permuted(const Shape& shape, std::span<const int64_t> order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

std::vector<int64_t> inverse(std::span<const int64_t> order) {
  std::vector<int64_t> result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int64_t>(i);
  return result;
}

}  // namespace samebit::passes
