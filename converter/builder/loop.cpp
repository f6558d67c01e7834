#include "converter/builder/loop.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::building {
namespace {

/// What is assumed of a carried tensor at first. One that starts empty is surely meant to grow.
Fact first_guess(Ref start) {
  Fact fact{start.type(), start.ranked(), start.fact().shape};
  std::replace(fact.shape.begin(), fact.shape.end(), int64_t{0}, kDynamic);
  return fact;
}

/// Makes `known` hold of `next` too. Returns whether that changed it.
bool cover(Fact& known, const Fact& next) {
  require(known.type == next.type, "a round turns a carried tensor from ", known.type, " into ", next.type);
  if (!known.ranked) return false;
  const Shape before = known.shape;
  known.ranked = next.ranked && next.shape.rank() == before.rank();
  for (int axis = 0; known.ranked && axis < before.rank(); ++axis) {
    if (next.shape[axis] != before[axis]) known.shape[axis] = kDynamic;
  }
  return !known.ranked || known.shape != before;
}

/// No rows, of the shape that is known of a piece.
Ref empty_like(Builder& builder, const Fact& piece) {
  Shape shape = piece.ranked ? piece.shape : Shape{0};
  std::replace(shape.begin(), shape.end(), kDynamic, int64_t{0});
  shape[0] = 0;
  return builder.constant(Tensor::zeros(piece.type, shape));
}

/// The Concat that only puts more rows on the end of that carried tensor, if nothing else reads it.
std::vector<Layer>::iterator find_append(Graph& body, size_t carried) {
  const ValueId before = body.inputs[1 + carried].value, after = body.outputs[1 + carried].value;
  const std::vector<int> uses = body.count_uses();
  return std::ranges::find_if(body.layers, [&](const Layer& layer) {
    const auto* concat = layer.as<op::Concat>();
    return concat && concat->axis == 0 && layer.inputs.size() == 2 && layer.inputs[0] == before &&
           layer.outputs[0] == after && uses[before] == 1 && uses[after] == 1;
  });
}

/// A tensor that is carried only to be appended to would be copied whole in each round, so it becomes one of
/// those that the loop appends to itself. `order` has a place for each of the loop's outputs, and follows the
/// moves.
void append_in_place(Graph& body, op::Loop& loop, std::vector<size_t>& order) {
  for (size_t i = loop.carried; i-- > 0;) {
    const auto concat = find_append(body, i);
    if (concat == body.layers.end()) continue;
    const auto place = static_cast<ptrdiff_t>(i);
    body.outputs[1 + i].value = concat->inputs[1];
    body.layers.erase(concat);
    body.inputs.erase(body.inputs.begin() + 1 + place);
    std::rotate(body.outputs.begin() + 1 + place, body.outputs.begin() + 2 + place, body.outputs.end());
    std::rotate(order.begin() + place, order.begin() + place + 1, order.end());
    --loop.carried;
  }
  body.compact_values();
}

std::vector<Ref> add_built_loop(Builder& builder, Ref rounds, Ref condition, std::vector<Ref> starts,
                                LoopBody& body, const RoundResults& results) {
  op::Loop loop{.carried = static_cast<uint32_t>(starts.size())};
  std::vector<GraphOutput> outputs{
      {"condition", (results.condition ? results.condition : scalar(body.builder, DataType::kBool, 1)).id}};
  for (const Ref next : results.carried) outputs.push_back({text("carried ", outputs.size() - 1), next.id});
  for (const Ref item : results.stacked) {
    const Ref piece = unsqueeze(item, {0});
    outputs.push_back({text("stacked ", outputs.size() - 1), piece.id});
    starts.push_back(empty_like(builder, piece.fact()));
  }
  Graph graph = body.builder.finish(std::move(outputs));
  std::vector<size_t> order(starts.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  append_in_place(graph, loop, order);

  Layer layer{.primitive = loop, .body = std::make_shared<Graph>(std::move(graph))};
  layer.inputs.push_back((rounds ? rounds : builder.list({INT64_MAX})).id);
  layer.inputs.push_back((condition ? condition : scalar(builder, DataType::kBool, 1)).id);
  for (const size_t i : order) layer.inputs.push_back(starts[i].id);
  for (const Ref outer : body.captured()) layer.inputs.push_back(outer.id);
  const std::vector<Ref> made = builder.add(std::move(layer), static_cast<int>(order.size()));
  for (size_t i = 0; i < order.size(); ++i) starts[order[i]] = made[i];
  return starts;
}

}  // namespace

LoopBody::LoopBody(const Origin& origin, const std::vector<Fact>& facts) {
  builder.set_origin(origin);
  round = add_input("round", Fact::of(DataType::kInt64, {}));
  for (const Fact& fact : facts) carried.push_back(add_input(text("carried ", carried.size()), fact));
}

Ref LoopBody::add_input(const std::string& name, const Fact& fact) {
  return builder.input(
      {.name = name, .type = fact.type, .shape = fact.ranked ? std::optional(fact.shape) : std::nullopt});
}

Ref LoopBody::capture(Ref outer) {
  if (outer.id < 0) return {&builder, outer.id};
  if (const auto found = inner_.find(outer.id); found != inner_.end()) return found->second;
  // Constants stay constants, since weights and axes must.
  if (const Tensor elements = outer.constant()) return inner_[outer.id] = builder.constant(elements);
  captured_.push_back(outer);
  return inner_[outer.id] = add_input(text("captured ", captured_.size() - 1), outer.fact());
}

std::vector<Ref> add_loop(Builder& builder, Ref rounds, Ref condition, const std::vector<Ref>& carried,
                          const std::function<RoundResults(LoopBody&)>& build) {
  const Origin origin = builder.origin();
  std::vector<Fact> facts(carried.size());
  std::ranges::transform(carried, facts.begin(), first_guess);
  while (true) {
    LoopBody body(origin, facts);
    const RoundResults results = build(body);
    bool has_changed = false;
    for (size_t i = 0; i < facts.size(); ++i)
      has_changed = cover(facts[i], results.carried[i].fact()) || has_changed;
    if (!has_changed) return add_built_loop(builder, rounds, condition, carried, body, results);
  }
}

}  // namespace samebit::building
