#include "converter/passes/editing/editor.hpp"

#include <algorithm>
#include <utility>

#include "converter/precision/fences.hpp"

namespace samebit::passes {
namespace {

using precision::is_fence;

/// Numbers the values in the order of their first use, and drops the rest.
void compact_values(Graph& graph) {
  std::vector<Value> values;
  std::vector<ValueId> new_ids(graph.values.size(), kAbsent);
  const auto renumber = [&](ValueId& value) {
    if (value == kAbsent) return;
    if (new_ids[value] == kAbsent) {
      new_ids[value] = static_cast<ValueId>(values.size());
      values.push_back(std::move(graph.values[value]));
    }
    value = new_ids[value];
  };
  for (GraphInput& input : graph.inputs) renumber(input.value);
  for (Layer& layer : graph.layers) {
    for (auto* list : {&layer.inputs, &layer.operands, &layer.outputs}) {
      std::for_each(list->begin(), list->end(), renumber);
    }
  }
  for (GraphOutput& output : graph.outputs) renumber(output.value);
  graph.values = std::move(values);
}

}  // namespace

Editor::Editor(Graph graph)
    : graph_(std::move(graph)),
      uses_(graph_.values.size()),
      facts_(infer_graph(graph_)),
      guards_(uses_.size()) {
  for (size_t value = 0; value < uses_.size(); ++value) {
    uses_[value].is_static = static_cast<bool>(graph_.values[value].constant);
    if (uses_[value].is_static) extents_.add_source(static_cast<ValueId>(value), facts_[value]);
  }
  for (const GraphInput& input : graph_.inputs) extents_.add_source(input.value, facts_[input.value]);
  for (size_t i = 0; i < graph_.outputs.size(); ++i) uses_[graph_.outputs[i].value].outputs.push_back(i);
  for (Layer& layer : std::exchange(graph_.layers, {})) append(std::move(layer));
  for (size_t slot = 0; slot < slots_.size(); ++slot) remove_if_unread(static_cast<int>(slot));
}

Graph Editor::finish() && {
  graph_.layers = sorted_layers();
  compact_values(graph_);
  return std::move(graph_);
}

/// Keeps the present order, but for added layers, which go just before their first reader.
std::vector<Layer> Editor::sorted_layers() const {
  std::vector<Layer> sorted;
  std::vector<bool> placed(slots_.size());
  std::vector<int> pending;
  for (int slot = static_cast<int>(slots_.size()) - 1; slot >= 0; --slot) {
    if (slots_[slot]) pending.push_back(slot);
  }
  while (!pending.empty()) {
    const size_t waiting = pending.size();
    const int slot = pending.back();
    const std::vector<ValueId> reads = slots_[slot]->reads();
    for (auto read = reads.rbegin(); read != reads.rend(); ++read) {
      if (position(*read) != kNoSlot && !placed[position(*read)]) pending.push_back(position(*read));
    }
    if (pending.size() > waiting) continue;
    if (!placed[slot]) sorted.push_back(*slots_[slot]);
    placed[slot] = true;
    pending.pop_back();
  }
  return sorted;
}

void Editor::for_each_layer(const std::function<void(const Layer&)>& visit) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!slots_[slot] || facts_[slots_[slot]->outputs[0]].dead || is_fence(*slots_[slot])) continue;
    const size_t first_added = slots_.size();
    visit(*slots_[slot]);
    // A change that was refused or given up leaves behind the layers that were added for it.
    for (size_t added = first_added; added < slots_.size(); ++added)
      remove_if_unread(static_cast<int>(added));
  }
}

bool Editor::same_shape(ValueId a, ValueId b) const {
  return facts_[a].ranked && facts_[b].ranked && extents_[a] == extents_[b];
}

const Tensor* Editor::constant(ValueId value) const {
  return value != kAbsent && facts_[value].is_constant() ? &facts_[value].value : nullptr;
}

std::optional<std::vector<Tensor>> Editor::parameters(const Layer& layer) const {
  const Fact& first = facts_[layer.inputs[0]];
  if (!first.ranked) return std::nullopt;
  std::vector<Tensor> inputs = {{first.type, first.shape}};
  for (const ValueId input : std::span(layer.inputs).subspan(1)) {
    if (input != kAbsent && !constant(input)) return std::nullopt;
    inputs.push_back(input == kAbsent ? Tensor() : *constant(input));
  }
  return inputs;
}

const Layer* Editor::producer(ValueId value) const {
  const Layer* layer = position(value) == kNoSlot ? nullptr : slots_[position(value)];
  return layer && is_fence(*layer) ? nullptr : layer;
}

std::vector<const Layer*> Editor::readers(ValueId value) const {
  std::vector<const Layer*> layers;
  for (const int slot : uses_[value].readers) layers.push_back(slots_[slot]);
  return layers;
}

ValueId Editor::add_value(Value value, Fact fact) {
  uses_.emplace_back();
  guards_.emplace_back();
  facts_.push_back(std::move(fact));
  return graph_.add_value(std::move(value));
}

ValueId Editor::add_constant(Tensor tensor) {
  const ValueId value = add_value({"", tensor}, Fact::of(tensor));
  uses_[value].is_static = true;
  extents_.add_source(value, facts_[value]);
  return value;
}

ValueId Editor::add(Layer layer) {
  std::vector<Tensor> constants;
  for (const ValueId input : layer.inputs) {
    if (input != kAbsent && graph_.values[input].constant) constants.push_back(graph_.values[input].constant);
  }
  if (layer.expression.empty() && constants.size() == layer.inputs.size()) {
    return add_constant(evaluate_primitive(layer.primitive, constants));
  }
  const ValueId output = add_value({}, {});
  layer.outputs = {output};
  infer_layer(layer, facts_);
  append(std::move(layer));
  return output;
}

void Editor::append(Layer layer) {
  const auto slot = static_cast<int>(slots_.size());
  const std::vector<ValueId> reads = layer.reads();
  for (const ValueId output : layer.outputs) {
    uses_[output].producer = slot;
    uses_[output].is_static =
        std::all_of(reads.begin(), reads.end(), [&](ValueId v) { return is_static(v); });
    guards_[output] = guard_of(layer, guards_, facts_);
  }
  extents_.add_layer(layer, facts_);
  slots_.push_back(nullptr);
  occupy(slot, std::move(layer));
}

void Editor::occupy(int slot, Layer layer) {
  const std::vector<ValueId> old_reads = slots_[slot] ? slots_[slot]->reads() : std::vector<ValueId>();
  for (const ValueId value : old_reads) uses_[value].readers.erase(slot);
  slots_[slot] = &layers_.emplace_back(std::move(layer));
  for (const ValueId value : slots_[slot]->reads()) uses_[value].readers.insert(slot);
  for (const ValueId value : old_reads) remove_if_unread(position(value));
}

void Editor::remove_if_unread(int slot) {
  const auto is_used = [&](ValueId value) { return is_output(value) || !uses_[value].readers.empty(); };
  for (std::vector<int> pending = {slot}; !pending.empty();) {
    const int candidate = pending.back();
    pending.pop_back();
    const Layer* layer = candidate == kNoSlot ? nullptr : slots_[candidate];
    if (!layer || std::any_of(layer->outputs.begin(), layer->outputs.end(), is_used)) continue;
    slots_[candidate] = nullptr;
    for (const ValueId value : layer->reads()) {
      uses_[value].readers.erase(candidate);
      pending.push_back(position(value));
    }
  }
}

bool Editor::rewrite(const Layer& layer, Layer replacement) {
  const ValueId output = layer.outputs[0];
  replacement.outputs = layer.outputs;
  if (guard_of(replacement, guards_, facts_) != guards_[output]) return false;
  occupy(position(output), std::move(replacement));
  changed_ = true;
  return true;
}

bool Editor::replace(ValueId value, ValueId equal) {
  if (value == equal || guards_[value] != guards_[equal]) return false;
  if (graph_.values[equal].name.empty()) graph_.values[equal].name = graph_.values[value].name;
  for (const size_t output : std::exchange(uses_[value].outputs, {})) {
    graph_.outputs[output].value = equal;
    uses_[equal].outputs.push_back(output);
  }
  for (const int slot : std::set<int>(uses_[value].readers)) {
    Layer reader = *slots_[slot];
    std::replace(reader.inputs.begin(), reader.inputs.end(), value, equal);
    std::replace(reader.operands.begin(), reader.operands.end(), value, equal);
    occupy(slot, std::move(reader));
  }
  remove_if_unread(position(value));
  changed_ = true;
  return true;
}

void Editor::bypass(const Layer& layer, ValueId equal) {
  if (layer.expression.empty()) {
    replace(layer.outputs[0], equal);
  } else {
    rewrite(layer, expression_of(layer, equal));
  }
}

}  // namespace samebit::passes
