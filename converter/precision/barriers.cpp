#include "converter/precision/barriers.hpp"

#include <numeric>
#include <utility>

#include "converter/passes/editing/editor.hpp"

namespace samebit::precision {

void add_barriers(Graph& imported, std::span<const Role> roles, const NodePrecisions& nodes) {
  const std::vector<Fact> facts = infer_graph(imported);
  std::map<ValueId, Precision> written_in;
  for (const GraphInput& input : imported.inputs) written_in[input.value] = Precision::kFp32;
  std::map<std::pair<ValueId, Precision>, ValueId> barriers;

  size_t index = 0;
  for (Layer& layer : std::exchange(imported.layers, {})) {
    if (roles[index++] != Role::kFixed) {
      const Precision own = nodes.of(layer);
      for (auto* list : {&layer.inputs, &layer.operands}) {
        for (ValueId& value : *list) {
          const auto source = written_in.find(value);
          // A reduced-precision layer cannot read a float16 tensor that is computed.
          if (source == written_in.end() || source->second == own || facts[value].type == DataType::kFloat16)
            continue;
          const auto [entry, is_new] = barriers.try_emplace({value, own});
          if (is_new) {
            entry->second = imported.add_value({});
            imported.layers.push_back({.inputs = {value},
                                       .outputs = {entry->second},
                                       .origins = layer.origins,
                                       .is_barrier = true});
          }
          value = entry->second;
        }
      }
      for (const ValueId output : layer.outputs) written_in[output] = own;
    }
    imported.layers.push_back(std::move(layer));
  }
}

void remove_barriers(Graph& graph, const NodePrecisions& nodes) {
  std::vector<bool> leaves_its_part(graph.values.size());
  for (const GraphOutput& output : graph.outputs) leaves_its_part[output.value] = true;
  for (const Layer& layer : graph.layers) {
    if (layer.is_barrier) leaves_its_part[layer.inputs[0]] = true;
  }

  std::vector<ValueId> equal(graph.values.size());
  std::iota(equal.begin(), equal.end(), 0);
  for (Layer& layer : std::exchange(graph.layers, {})) {
    for (auto* list : {&layer.inputs, &layer.operands}) {
      for (ValueId& value : *list) value = value == kAbsent ? kAbsent : equal[value];
    }
    const ValueId output = layer.outputs[0];
    if (!layer.is_barrier || (leaves_its_part[output] && is_reduced(nodes.of(layer)))) {
      layer.is_barrier = false;
      graph.layers.push_back(std::move(layer));
      continue;
    }
    equal[output] = layer.inputs[0];
    std::string& name = graph.values[equal[output]].name;
    if (name.empty()) name = graph.values[output].name;
  }
  for (GraphOutput& output : graph.outputs) output.value = equal[output.value];
  graph = passes::Editor(std::move(graph)).finish();
}

}  // namespace samebit::precision
