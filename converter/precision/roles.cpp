#include "converter/precision/roles.hpp"

#include <algorithm>

#include "runtime/primitives/infer.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::precision {
namespace {

/// Whether the layer's results are something else than its input's numbers moved, scaled or combined. What
/// it reads is then data, even if what it writes is coordinates.
bool starts_afresh(const Layer& layer) {
  return is_one_of<op::Conv, op::ConvTranspose, op::DeformConv, op::MatMul, op::Pool, op::Softmax, op::ArgMax,
                   op::TopK, op::GridSample, op::RoiAlign>(layer.primitive);
}

Role role_by_types(const Layer& layer, std::span<const Fact> facts) {
  if (computes_in_integers(layer.precision) && facts[layer.outputs[0]].type == DataType::kInt32)
    return Role::kOtherTypes;
  if (is_reduced(layer.precision)) return Role::kData;
  std::vector<ValueId> touched = data_reads(layer);
  const auto touches = [&](DataType type) {
    return std::any_of(touched.begin(), touched.end(), [&](ValueId id) { return facts[id].type == type; });
  };
  if (!can_reduce_precision(layer.primitive) || touches(DataType::kFloat16)) return Role::kOtherTypes;
  touched.push_back(layer.outputs[0]);
  return touches(DataType::kFloat32) ? Role::kData : Role::kOtherTypes;
}

void mark_coordinates(const Graph& graph, std::span<const Fact> facts, std::span<Role> roles) {
  std::vector<bool> is_coordinate(graph.values.size());
  for (size_t index = graph.layers.size(); index-- > 0;) {
    const Layer& layer = graph.layers[index];
    if (roles[index] == Role::kFixed) continue;
    // A comparison or a ranking only chooses: the numbers behind it are data.
    const ValueId output = layer.outputs[0];
    const bool gives_coordinates =
        is_coordinate[output] && facts[output].type != DataType::kBool && !layer.as<op::ArgMax>();
    if (gives_coordinates && roles[index] == Role::kData) roles[index] = Role::kCoordinates;
    for (size_t i = 0; i < layer.inputs.size(); ++i) {
      if (layer.inputs[i] == kAbsent || layer.as<op::NonZero>()) continue;
      if (!is_data_read(layer, i) || (gives_coordinates && !starts_afresh(layer)))
        is_coordinate[layer.inputs[i]] = true;
    }
    for (const ValueId operand : layer.operands)
      is_coordinate[operand] = is_coordinate[operand] || gives_coordinates;
  }
}

}  // namespace

std::vector<ValueId> data_reads(const Layer& layer) {
  std::vector<ValueId> reads = layer.operands;
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    if (layer.inputs[i] != kAbsent && is_data_read(layer, i)) reads.push_back(layer.inputs[i]);
  }
  return reads;
}

std::vector<Role> layer_roles(const Graph& graph) {
  const std::vector<Fact> facts = infer_graph(graph);
  std::vector<bool> varies(graph.values.size());
  for (const GraphInput& input : graph.inputs) varies[input.value] = true;
  std::vector<Role> roles;
  for (const Layer& layer : graph.layers) {
    const std::vector<ValueId> sources = layer.as<op::ShapeOf>() ? layer.operands : layer.reads();
    const bool runs = !facts[layer.outputs[0]].dead &&
                      std::any_of(sources.begin(), sources.end(), [&](ValueId id) { return varies[id]; });
    for (const ValueId output : layer.outputs) varies[output] = runs;
    roles.push_back(runs ? role_by_types(layer, facts) : Role::kFixed);
  }
  mark_coordinates(graph, facts, roles);
  return roles;
}

}  // namespace samebit::precision
