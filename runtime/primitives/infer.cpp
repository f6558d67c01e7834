#include "runtime/primitives/infer.hpp"

#include <algorithm>
#include <list>

#include "runtime/base/limits.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/layer_rules.hpp"
#include "runtime/primitives/loop.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit {
namespace rules {
namespace {

/// The memory limit is low enough that references can then add offsets and count bytes unchecked.
void check_tensor_type(DataType type, const std::optional<Shape>& shape) {
  require(size_of(type) != 0, "type ", static_cast<int>(type), " is not one that this release knows");
  if (!shape) return;
  for (const int64_t extent : *shape)
    require(extent >= kDynamic, "the shape ", *shape, " has a negative extent");
  check_tensor_limits(type, *shape);
}

Fact fact_of(const TensorType& tensor_type) {
  check_tensor_type(tensor_type.type, tensor_type.shape);
  return {tensor_type.type, tensor_type.shape.has_value(), tensor_type.shape.value_or(Shape())};
}

void check_counts(const Layer& layer) {
  const auto* pool = layer.as<op::Pool>();
  require(layer.as<op::Loop>() || !layer.body, "only a loop has a body");
  const size_t least = layer.as<op::Loop>()   ? std::max<size_t>(layer.outputs.size(), 1)
                       : layer.as<op::TopK>() ? 2
                                              : 1;
  const size_t most = pool && pool->kind == op::PoolKind::Max ? 2 : least;
  require(layer.outputs.size() >= least && layer.outputs.size() <= most, "cannot have ", layer.outputs.size(),
          " outputs");
  require(layer.expression.empty() ? layer.operands.empty() : layer.outputs.size() == 1,
          "operands need an expression, and an expression needs exactly one output");
}

void check_precision(const Layer& layer) {
  require(!is_reduced(layer.precision) || can_reduce_precision(layer.primitive), "cannot have the precision ",
          name_of(layer.precision));
  require(!computes_in_halves(layer.precision) || layer.block > 0, "fp16-math needs a block length");
  require(!layer.half_totals || half_block(layer) > 0, "only the dot products of fp16-math have totals");
}

bool is_dead(const Layer& layer, Reads reads) {
  const auto dead = [](const Fact* fact) { return fact != nullptr && fact->dead; };
  if (!layer.as<op::Merge>()) return std::any_of(reads.begin(), reads.end(), dead);
  const auto operands = reads.begin() + std::ssize(layer.inputs);
  return std::all_of(reads.begin(), operands, dead) || std::any_of(operands, reads.end(), dead);
}

int open_switches(Reads reads) {
  int most = 0;
  for (const Fact* fact : reads) {
    if (fact != nullptr && !fact->dead) most = std::max(most, fact->open_switches);
  }
  return most;
}

/// The first of `inputs` is the primitive's result.
std::vector<const Fact*> expression_inputs(const Layer& layer, const Fact& result, Reads reads) {
  std::vector<const Fact*> inputs(layer.operands.size() + 1, &result);
  std::copy(reads.begin() + std::ssize(layer.inputs), reads.end(), inputs.begin() + 1);
  return inputs;
}

/// `widened` keeps the facts of the float16 constants that the layer reads as float32.
std::vector<const Fact*> reads_of(const Layer& layer, std::span<const Fact> facts, std::list<Fact>& widened) {
  check_ids(layer, facts.size());
  std::vector<const Fact*> reads;
  for (const ValueId id : layer.reads_by_index()) reads.push_back(id == kAbsent ? nullptr : &facts[id]);
  for (size_t i = 0; i < reads.size(); ++i) {
    if (!reads[i] || reads[i]->dead || reads[i]->type != DataType::kFloat16 || !rounds_read(layer, i))
      continue;
    if (!reads[i]->is_constant())
      fail(ErrorCode::kInvalidModel, layer.label(),
           ": a reduced-precision layer reads float16 only from constants");
    reads[i] = &widened.emplace_back(Fact::of(DataType::kFloat32, reads[i]->shape));
  }
  return reads;
}

}  // namespace

TensorType infer_any(const Primitive& primitive, const Inputs& in) {
  const auto rule = [&](const auto& op) -> TensorType {
    if constexpr (requires { infer(op, in); }) return infer(op, in);
    return {};
  };
  return visit_primitive(rule, primitive);
}

std::vector<Fact> infer_results(const Layer& layer, Reads reads) {
  check_counts(layer);
  check_precision(layer);
  const Inputs in(reads.first(layer.inputs.size()));
  Fact result = {.dead = in.size() > 0 && is_dead(layer, reads)};
  if (is_built("Loop") && !result.dead && layer.as<op::Loop>()) {
    std::vector<Fact> results = infer_loop(layer, in);
    for (Fact& fact : results) {
      check_tensor_limits(fact.type, fact.shape);
      fact.open_switches = open_switches(reads);
    }
    return results;
  }
  if (!result.dead) {
    result = fact_of(computes_in_integers(layer.precision) ? infer_int8(layer.primitive, in)
                                                           : infer_any(layer.primitive, in));
    result.open_switches = open_switches(reads.first(in.size()));
    if (const auto* branch = layer.as<op::Switch>()) {
      const List condition(in[1]);
      result.dead = condition.knows(0) && (condition[0] != 0) != branch->when;
      // Counted from the condition, since a value may pass several Switches of one If.
      if (!condition.knows(0)) result.open_switches = std::max(in[0].open_switches, in[1].open_switches + 1);
    } else if (layer.as<op::Merge>() && !in[0].dead && !in[1].dead) {
      require(result.open_switches > 0 || result.is_fixed() || !in[0].is_fixed() || !in[1].is_fixed(),
              "both inputs are live, and their shapes differ");
      result.open_switches = std::max(result.open_switches - 1, 0);
    }
  }
  std::vector<Fact> results(layer.outputs.size(), result);
  if (results.size() > 1) results[1].type = DataType::kInt64;
  return results;
}

Fact infer_expression(const Layer& layer, const Fact& result, Reads reads) {
  const std::vector<const Fact*> inputs = expression_inputs(layer, result, reads);
  Fact fact = fact_of(infer(layer.expression, Inputs(inputs)));
  fact.open_switches = open_switches(inputs);
  return fact;
}

void check_ids(const Layer& layer, size_t value_count) {
  for (const auto* ids : {&layer.inputs, &layer.operands, &layer.outputs}) {
    for (const ValueId id : *ids) {
      if (id >= 0 ? static_cast<size_t>(id) < value_count : id == kAbsent && ids == &layer.inputs) continue;
      fail(ErrorCode::kInvalidModel, layer.label(), ": tensor ", id, " does not exist");
    }
  }
}

void check_structure(const Graph& graph) {
  require_within(Limit::kNodes, graph.layers.size(), "the model has ", graph.layers.size(), " layers");
  std::vector<uint8_t> written(graph.values.size());
  const auto exists = [&](ValueId id) { return id >= 0 && static_cast<size_t>(id) < written.size(); };
  for (size_t id = 0; id < written.size(); ++id) {
    const Tensor& constant = graph.values[id].constant;
    if (!constant) continue;
    check_tensor_type(constant.type, constant.shape);
    require(constant.shape.is_fixed(), "constant ", id, " has the shape ", constant.shape);
    written[id] = 1;
  }
  for (const GraphInput& input : graph.inputs) {
    require(exists(input.value) && written[input.value] == 0, "input \"", input.name,
            "\" has no tensor of its own");
    written[input.value] = 1;
  }
  for (const Layer& layer : graph.layers) {
    check_ids(layer, written.size());
    for (const ValueId id : layer.reads()) {
      if (written[id] == 0)
        fail(ErrorCode::kInvalidModel, layer.label(), ": nothing has written tensor ", id);
    }
    for (const ValueId id : layer.outputs) {
      if (written[id] != 0)
        fail(ErrorCode::kInvalidModel, layer.label(), ": tensor ", id, " is written twice");
      written[id] = 1;
    }
  }
  for (const GraphOutput& output : graph.outputs) {
    require(exists(output.value) && written[output.value] != 0, "nothing writes output \"", output.name,
            "\"");
  }
}

void blame(const Layer& layer, Reads reads, const Failure& failure) {
  std::string message = text(layer.label(), ": ", failure.error().message);
  int listed = 0;
  for (const Fact* fact : reads) {
    if (fact == nullptr || fact->dead) continue;
    message += text(listed++ == 0 ? " (it reads " : ", ", fact->type, " ");
    message += fact->ranked ? text(fact->shape) : "of unknown rank";
  }
  throw Failure({failure.error().code, listed > 0 ? message + ")" : message});
}

}  // namespace rules

std::vector<Fact> infer_primitive(const Layer& layer, std::span<const Fact> facts) {
  std::list<Fact> widened;
  const std::vector<const Fact*> reads = rules::reads_of(layer, facts, widened);
  try {
    return rules::infer_results(layer, reads);
  } catch (const Failure& failure) {
    rules::blame(layer, reads, failure);
  }
}

void infer_layer(const Layer& layer, std::span<Fact> facts) {
  std::list<Fact> widened;
  const std::vector<const Fact*> reads = rules::reads_of(layer, facts, widened);
  try {
    std::vector<Fact> results = rules::infer_results(layer, reads);
    // Shape arithmetic is always fp32, so nothing waits for the elements of a layer that rounds.
    const bool propagates = !is_reduced(layer.precision) && !layer.is_barrier && !layer.body;
    if (!results[0].dead && propagates) {
      rules::propagate_values(layer.primitive, Inputs({reads.data(), layer.inputs.size()}), results);
    }
    if (!results[0].dead && !layer.expression.empty()) {
      Fact fact = rules::infer_expression(layer, results[0], reads);
      if (propagates) {
        rules::propagate_values(layer.expression, Inputs(rules::expression_inputs(layer, results[0], reads)),
                                fact);
      }
      results[0] = std::move(fact);
    }
    for (size_t i = 0; i < results.size(); ++i) facts[layer.outputs[i]] = std::move(results[i]);
  } catch (const Failure& failure) {
    rules::blame(layer, reads, failure);
  }
}

std::vector<Fact> infer_graph(const Graph& graph, std::span<const Fact> inputs) {
  rules::check_structure(graph);
  if (!inputs.empty() && inputs.size() != graph.inputs.size()) {
    fail(ErrorCode::kInvalidArgument, "the model has ", graph.inputs.size(), " inputs, not ", inputs.size());
  }
  std::vector<Fact> facts(graph.values.size());
  for (size_t id = 0; id < facts.size(); ++id) {
    if (graph.values[id].constant) facts[id] = Fact::of(graph.values[id].constant);
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const GraphInput& input = graph.inputs[i];
    Fact& fact = facts[input.value];
    fact = inputs.empty() ? rules::fact_of({input.type, input.shape}) : inputs[i];
    if (fact.ranked) rules::check_tensor_type(fact.type, fact.shape);
  }
  for (const Layer& layer : graph.layers) infer_layer(layer, facts);
  return facts;
}

std::vector<ValueId> shape_deciding_inputs(const Layer& layer) {
  const auto decides = [&](size_t index) {
    if (layer.as<op::Range>() || finds_own_size(layer.primitive)) return true;
    if (layer.as<op::Resize>()) return index >= 2;
    if (layer.as<op::Pad>()) return index == 1 || index == 3;
    return index >= 1 && (layer.as<op::Reshape>() || layer.as<op::Expand>() || layer.as<op::Slice>() ||
                          layer.as<op::TopK>() || layer.as<op::Switch>());
  };
  std::vector<ValueId> deciding;
  for (size_t index = 0; index < layer.inputs.size(); ++index) {
    if (layer.inputs[index] != kAbsent && decides(index)) deciding.push_back(layer.inputs[index]);
  }
  return deciding;
}

}  // namespace samebit
