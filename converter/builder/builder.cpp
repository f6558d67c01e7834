#include "converter/builder/builder.hpp"

#include <algorithm>
#include <unordered_set>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::building {
namespace {

/// Folding may add this much to the file: room for any result of shape arithmetic.
constexpr size_t kMaxFoldingGrowth = kMaxInferredElements * sizeof(int64_t);
/// A few bytes of ONNX can describe a huge constant. Above this size, computing it is left to the runtime.
constexpr size_t kMaxUnfoldedBytes = size_t{64} << 20;

}  // namespace

Fact Ref::fact() const {
  require(id != kAbsent, "an input that it needs is left out");
  return builder->fact(id);
}

int Ref::rank() const {
  if (!ranked()) {
    fail(
        ErrorCode::kUnsupported,
        "the rank of its input is not known until the model runs; fix the model's inputs with --input-shape");
  }
  return fact().shape.rank();
}

int64_t Ref::extent(int64_t axis) const {
  return ranked() ? fact().shape[resolve_axis(axis, rank())] : kDynamic;
}

int64_t Ref::count() const { return ranked() ? fact().shape.count() : kDynamic; }

Tensor Ref::constant() const {
  const Fact known = fact();
  return known.is_constant() ? known.value : builder->evaluate(id);
}

void Builder::set_origin(Origin origin) {
  size_.add(origin.node.size() + origin.type.size());
  origin_ = std::move(origin);
  ++group_;
}

std::optional<Origin> Builder::origin_of(Ref value) const {
  const int layer = sources_[value.id].layer;
  if (layer < 0) return std::nullopt;
  return layers_[layer].origins.front();
}

const Fact& Builder::fact(ValueId id) const {
  if (id == kLost) throw LostInput();
  return facts_[id];
}

Ref Builder::new_value(Fact fact) {
  size_.add(sizeof(Value) + sizeof(Fact) + sizeof(Source) + sizeof(Tensor));
  check_tensor_limits(fact.type, fact.shape);
  values_.emplace_back();
  facts_.push_back(std::move(fact));
  sources_.emplace_back();
  evaluated_.emplace_back();
  return {this, static_cast<ValueId>(values_.size() - 1)};
}

void Builder::make_constant(ValueId id, Tensor tensor) {
  facts_[id] = Fact::of(tensor);
  sources_[id] = {.is_static = true, .stored_bytes = tensor.bytes()};
  evaluated_[id] = tensor;
  values_[id].constant = std::move(tensor);
}

Ref Builder::input(GraphInput declared) {
  const Ref value = new_value(Fact::of(declared.type, declared.shape.value_or(Shape{})));
  facts_[value.id].ranked = declared.shape.has_value();
  name(value) = declared.name;
  declared.value = value.id;
  inputs_.push_back(std::move(declared));
  return value;
}

Ref Builder::constant(Tensor tensor) {
  const Ref value = new_value(Fact::of(tensor));
  make_constant(value.id, std::move(tensor));
  return value;
}

std::vector<Ref> Builder::add(Layer layer, int outputs) {
  if (std::ranges::count(layer.reads(), kLost) > 0) throw LostInput();
  std::vector<Ref> results;
  for (int i = 0; i < outputs; ++i) {
    results.push_back(new_value({}));
    layer.outputs.push_back(results.back().id);
  }
  size_.add(sizeof(Layer) + origin_.node.size() + layer.inputs.size() * sizeof(ValueId));
  layer.origins = {origin_};
  infer_layer(layer, facts_);
  for (const ValueId id : layer.outputs) sources_[id].layer = static_cast<int>(layers_.size());
  layers_.push_back(std::move(layer));
  layer_groups_.push_back(group_);
  fold(layers_.back());
  return results;
}

void Builder::fold(const Layer& layer) {
  const Fact& first = facts_[layer.inputs[0]];
  const bool dequantizes_weights = keeps_integers_ && layer.as<op::Elementwise>() && is_byte(first.type) &&
                                   first.shape.rank() >= 2 && is_float(facts_[layer.outputs[0]].type);
  const bool moves_such_weights =
      keeps_integers_ && layer.as<op::Transpose>() && sources_[layer.inputs[0]].layer >= 0;
  const bool stays = dequantizes_weights || moves_such_weights;
  if (!stays && std::all_of(layer.outputs.begin(), layer.outputs.end(),
                            [&](ValueId id) { return facts_[id].is_constant(); })) {
    for (const ValueId id : layer.outputs) make_constant(id, facts_[id].value.clone());
    return;
  }
  Source source{.layer = sources_[layer.outputs.front()].layer, .is_static = true};
  for (const ValueId id : layer.reads()) {
    if (!sources_[id].is_static) return;
    source.stored_bytes += sources_[id].stored_bytes;
    source.peak_bytes = std::max(source.peak_bytes, sources_[id].peak_bytes);
  }
  // A result whose size depends on the data counts as empty: folding it is what fixes its shape.
  size_t bytes = 0;
  for (const ValueId id : layer.outputs) {
    if (facts_[id].is_fixed()) bytes += Tensor{facts_[id].type, facts_[id].shape}.bytes();
  }
  const bool grows = bytes > source.stored_bytes + kMaxFoldingGrowth;
  if (grows) source.peak_bytes = std::max(source.peak_bytes, bytes);
  for (const ValueId id : layer.outputs) sources_[id] = source;
  if (grows || stays || !evaluate(layer.outputs.front())) return;
  for (const ValueId id : layer.outputs) make_constant(id, evaluated_[id]);
}

Tensor Builder::evaluate(ValueId id) {
  if (!sources_[id].is_static || sources_[id].peak_bytes > kMaxUnfoldedBytes) return {};
  for (const int index : layers_for({id})) {
    const Layer& layer = layers_[index];
    if (!evaluated_[layer.outputs.front()]) evaluate_layer(layer, evaluated_);
  }
  return evaluated_[id];
}

/// Depth first, each layer after those that it reads. Graphs are too deep to recurse through.
std::vector<int> Builder::layers_for(const std::vector<ValueId>& wanted) const {
  std::vector<int> order;
  std::unordered_set<int> entered;
  std::vector<std::pair<int, bool>> stack;
  const auto push_producers = [&](const std::vector<ValueId>& ids) {
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      if (sources_[*id].layer >= 0) stack.emplace_back(sources_[*id].layer, false);
    }
  };
  push_producers(wanted);
  while (!stack.empty()) {
    const auto [index, ready] = stack.back();
    stack.pop_back();
    if (ready) {
      order.push_back(index);
    } else if (entered.insert(index).second) {
      stack.emplace_back(index, true);
      push_producers(layers_[index].reads());
    }
  }
  return order;
}

Graph Builder::finish(std::vector<GraphOutput> outputs) const {
  std::vector<ValueId> wanted;
  wanted.reserve(outputs.size());
  for (const GraphOutput& output : outputs) wanted.push_back(output.value);
  // Compilers evaluate an importer's arguments in different orders, so the order in which it added layers
  // and values must not reach the file. Only the order of the nodes is kept.
  std::vector<int> order = layers_for(wanted);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return layer_groups_[a] < layer_groups_[b]; });

  Graph graph{.values = values_, .inputs = inputs_, .outputs = std::move(outputs)};
  for (const int index : order) graph.layers.push_back(layers_[index]);
  graph.compact_values();
  return graph;
}

}  // namespace samebit::building
