#include "converter/passes/editing/editor.hpp"

#include <algorithm>
#include <utility>

#include "runtime/base/failure.hpp"
#include "runtime/graph/blame.hpp"

namespace samebit::passes {
namespace {

/// A pass visits at most this many more layers than twice those that it began with.
constexpr size_t kSpareVisits = 4096;

bool may_be_alike(const Fact& a, const Fact& b) {
  if (a.dead || b.dead) return true;
  const auto may_be_equal = [](int64_t x, int64_t y) { return x == y || x == kDynamic || y == kDynamic; };
  return a.type == b.type &&
         (!a.ranked || !b.ranked ||
          std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(), may_be_equal));
}

}  // namespace

Editor::Editor(Graph graph, Constraints constraints)
    : graph_(std::move(graph)),
      uses_(graph_.values.size()),
      facts_(infer_graph(graph_)),
      guards_(uses_.size()),
      constraints_(std::move(constraints)) {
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
  for (const int slot : sorted_slots()) graph_.layers.push_back(std::move(*slots_[slot]));
  graph_.compact_values();
  return std::move(graph_);
}

/// Keeps the present order, but for added layers, which go just before their first reader.
std::vector<int> Editor::sorted_slots() const {
  std::vector<int> sorted;
  std::vector<bool> placed(slots_.size());
  std::vector<int> pending;
  for (int slot = static_cast<int>(slots_.size()) - 1; slot >= 0; --slot) {
    if (slots_[slot]) pending.push_back(slot);
  }
  while (!pending.empty()) {
    const size_t waiting = pending.size();
    const int slot = pending.back();
    const std::vector<ValueId> reads = placed[slot] ? std::vector<ValueId>() : slots_[slot]->reads();
    for (auto read = reads.rbegin(); read != reads.rend(); ++read) {
      if (position(*read) != kNoSlot && !placed[position(*read)]) pending.push_back(position(*read));
    }
    if (pending.size() > waiting) continue;
    if (!placed[slot]) sorted.push_back(slot);
    placed[slot] = true;
    pending.pop_back();
  }
  return sorted;
}

void Editor::for_each_layer(const std::function<void(const Layer&)>& visit) {
  const size_t most = 2 * slots_.size() + kSpareVisits;
  for (size_t slot = 0; slot < std::min(slots_.size(), most); ++slot) {
    if (!slots_[slot] || facts_[slots_[slot]->outputs[0]].dead || slots_[slot]->is_barrier) continue;
    const size_t first_added = slots_.size();
    const Layer& layer = *slots_[slot];
    try {
      visit(layer);
    } catch (...) {
      if (current_error().code == ErrorCode::kOutOfMemory) rethrow_for(layer);
      throw;
    }
    // A change that was refused or given up leaves behind the layers that were added for it.
    for (size_t added = first_added; added < slots_.size(); ++added)
      remove_if_unread(static_cast<int>(added));
    retired_.clear();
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
  const Layer* layer = position(value) == kNoSlot ? nullptr : slots_[position(value)].get();
  return layer && layer->is_barrier ? nullptr : layer;
}

std::vector<const Layer*> Editor::readers(ValueId value) const {
  std::vector<const Layer*> layers;
  for (const auto& [slot, place] : uses_[value].readers) layers.push_back(slots_[slot].get());
  layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
  return layers;
}

bool Editor::has_one_reader(ValueId value) const {
  const auto& readers = uses_[value].readers;
  return !readers.empty() && readers.begin()->first == readers.rbegin()->first && !is_output(value);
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
  layer.outputs.assign(1, output);
  infer_layer(layer, facts_);
  append(std::move(layer));
  return output;
}

void Editor::append(Layer layer) {
  size_.add(sizeof(Layer) + sizeof(Fact) + layer.origins.size() * sizeof(Origin) +
            layer.expression.size() * sizeof(Instruction));
  const auto slot = static_cast<int>(slots_.size());
  for (const ValueId output : layer.outputs) {
    uses_[output].producer = slot;
    uses_[output].is_static = std::ranges::all_of(layer.reads(), [&](ValueId v) { return is_static(v); });
    guards_[output] = guard_of(layer, guards_, facts_);
  }
  extents_.add_layer(layer, facts_);
  slots_.push_back(nullptr);
  occupy(slot, std::move(layer));
}

void Editor::occupy(int slot, Layer layer) {
  const std::vector<ValueId> old_reads = slots_[slot] ? vacate(slot) : std::vector<ValueId>();
  slots_[slot] = std::make_unique<Layer>(std::move(layer));
  for (auto* list : {&slots_[slot]->inputs, &slots_[slot]->operands}) {
    for (ValueId& value : *list) {
      if (value != kAbsent) uses_[value].readers.emplace(slot, &value);
    }
  }
  for (const ValueId value : old_reads) remove_if_unread(position(value));
}

/// Returns what the layer read.
std::vector<ValueId> Editor::vacate(int slot) {
  std::vector<ValueId> reads = slots_[slot]->reads();
  for (const ValueId value : reads) uses_[value].readers.erase(slot);
  retired_.push_back(std::move(slots_[slot]));
  return reads;
}

void Editor::remove_if_unread(int slot) {
  const auto is_used = [&](ValueId value) { return is_output(value) || !uses_[value].readers.empty(); };
  for (std::vector<int> pending = {slot}; !pending.empty();) {
    const int candidate = pending.back();
    pending.pop_back();
    const Layer* layer = candidate == kNoSlot ? nullptr : slots_[candidate].get();
    if (!layer || std::any_of(layer->outputs.begin(), layer->outputs.end(), is_used)) continue;
    for (const ValueId value : vacate(candidate)) pending.push_back(position(value));
  }
}

void Editor::verify_alike(ValueId value, const Fact& made) const {
  const Fact& known = facts_[value];
  if (may_be_alike(known, made)) return;
  const Layer* layer = producer(value);
  fail(ErrorCode::kInternal, "it turned the result of ", layer ? layer->label() : "a layer", " from ",
       known.type, " ", known.shape, " into ", made.type, " ", made.shape);
}

bool Editor::rewrite(const Layer& layer, Layer replacement) {
  const ValueId output = layer.outputs[0];
  replacement.outputs = layer.outputs;
  if (guard_of(replacement, guards_, facts_) != guards_[output]) return false;
  std::vector<Fact> known;
  for (const ValueId value : layer.outputs) known.push_back(facts_[value]);
  infer_layer(replacement, facts_);
  for (size_t i = 0; i < known.size(); ++i) {
    const Fact made = std::exchange(facts_[layer.outputs[i]], std::move(known[i]));
    verify_alike(layer.outputs[i], made);
  }
  occupy(position(output), std::move(replacement));
  changed_ = true;
  return true;
}

bool Editor::replace(ValueId value, ValueId equal) {
  if (value == equal || guards_[value] != guards_[equal]) return false;
  verify_alike(value, facts_[equal]);
  if (graph_.values[equal].name.empty()) graph_.values[equal].name = graph_.values[value].name;
  for (const size_t output : std::exchange(uses_[value].outputs, {})) {
    graph_.outputs[output].value = equal;
    uses_[equal].outputs.push_back(output);
  }
  for (const auto& [slot, place] : uses_[value].readers) *place = equal;
  uses_[equal].readers.merge(uses_[value].readers);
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
