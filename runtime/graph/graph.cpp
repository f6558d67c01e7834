#include "runtime/graph/graph.hpp"

#include <algorithm>
#include <utility>

namespace samebit {

std::vector<ValueId> Layer::reads_by_index() const {
  std::vector<ValueId> all = inputs;
  all.insert(all.end(), operands.begin(), operands.end());
  return all;
}

std::vector<ValueId> Layer::reads() const {
  std::vector<ValueId> all = reads_by_index();
  std::erase(all, kAbsent);
  return all;
}

std::string Layer::label() const { return origins.empty() ? name_of(primitive) : origins.front().label(); }

bool Graph::has_state() const { return std::ranges::any_of(inputs, &GraphInput::is_state); }

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

void Graph::compact_values() {
  std::vector<Value> former = std::exchange(values, {});
  std::vector<ValueId> new_ids(former.size(), kAbsent);
  const auto renumber = [&](ValueId& id) {
    if (id == kAbsent) return;
    if (new_ids[id] == kAbsent) new_ids[id] = add_value(std::move(former[id]));
    id = new_ids[id];
  };
  for (GraphInput& input : inputs) renumber(input.value);
  for (Layer& layer : layers) {
    for (auto* ids : {&layer.inputs, &layer.operands, &layer.outputs}) std::ranges::for_each(*ids, renumber);
  }
  for (GraphOutput& output : outputs) renumber(output.value);
}

std::vector<int> Graph::count_uses() const {
  std::vector<int> uses(values.size());
  for (const GraphOutput& output : outputs) ++uses[output.value];
  for (const Layer& layer : layers) {
    for (const ValueId id : layer.reads()) ++uses[id];
  }
  return uses;
}

}  // namespace samebit
