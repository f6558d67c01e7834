#include "runtime/primitives/evaluate.hpp"

#include <algorithm>

#include "runtime/base/cancellation.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/layer_rules.hpp"

namespace samebit {
namespace {

/// `tensors` and `reads` are the inputs, then the operands.
std::vector<Tensor> evaluate(const Layer& layer, std::span<Tensor> tensors, rules::Reads reads,
                             const BodyRunner* run_body) {
  const std::vector<Fact> results = rules::infer_results(layer, reads);
  if (results[0].dead) return std::vector<Tensor>(results.size());
  const auto inputs = tensors.first(layer.inputs.size());
  if (is_built("Loop") && layer.as<op::Loop>()) {
    std::vector<Tensor> latest;
    const auto on_references = [&](std::span<const Tensor> arguments) -> std::span<const Tensor> {
      latest = evaluate_graph(*layer.body, arguments);
      // The round's number changes in place.
      for (Tensor& tensor : latest) tensor = tensor.data == arguments[0].data ? tensor.clone() : tensor;
      return latest;
    };
    return run_loop(layer, inputs, run_body ? *run_body : on_references);
  }
  if (layer.expression.empty()) return rules::compute(layer.primitive, inputs, results, Summation::of(layer));

  // The result takes the place of the last input, which is just before the operands.
  if (!layer.as<op::Elementwise>())
    inputs.back() = rules::compute(layer.primitive, inputs, results, Summation::of(layer))[0];
  const Fact fact = rules::infer_expression(layer, Fact::of(inputs.back()), reads);
  std::vector<Tensor> outputs(1, Tensor::zeros(fact.type, fact.shape));
  run_expression(layer.expression, tensors.subspan(inputs.size() - 1), outputs[0], expression_math(layer));
  return outputs;
}

}  // namespace

constinit const Tensor rules::kNoTensor;

std::vector<Tensor> rules::compute(const Primitive& primitive, std::span<const Tensor> inputs,
                                   std::span<const Fact> results, Summation summation) {
  if (const auto* suppression = std::get_if<op::NonMaxSuppression>(&primitive);
      is_built("NonMaxSuppression") && suppression)
    return {suppress(*suppression, {inputs})};
  std::vector<Tensor> outputs(results.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Tensor::zeros(results[i].type, results[i].shape);
  const auto memory = allocate_aligned(scratch_bytes(primitive, inputs, outputs, summation));
  run_primitive(primitive, inputs, outputs, memory.get(), summation);
  return outputs;
}

size_t scratch_bytes(const Primitive& primitive, std::span<const Tensor> inputs,
                     std::span<const Tensor> outputs, Summation summation) {
  if (outputs[0].count() == 0) return 0;
  const rules::Call call = {inputs, outputs};
  const auto scratch = [&](const auto& op) { return rules::scratch(op, call); };
  const auto bytes =
      static_cast<size_t>(is_built("int8") && summation.is_int8 ? rules::int8_scratch(primitive, call)
                                                                : visit_primitive(scratch, primitive));
  require_within(Limit::kMemoryBytes, bytes, name_of(primitive), " needs ", bytes,
                 " bytes of working memory");
  return bytes;
}

void run_primitive(const Primitive& primitive, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, std::byte* scratch, Summation summation) {
  if (outputs[0].count() == 0) return;
  const rules::Call call = {inputs, outputs, scratch, summation};
  if (is_built("int8") && summation.is_int8) return rules::run_int8(primitive, call);
  visit_primitive(
      [&](const auto& op) {
        if constexpr (requires { rules::run(op, call); }) rules::run(op, call);
      },
      primitive);
}

void evaluate_layer(const Layer& layer, std::span<Tensor> values, const BodyRunner* run_body) {
  CancelScope::check();
  rules::check_ids(layer, values.size());
  const size_t count = layer.inputs.size() + layer.operands.size();
  std::vector<Tensor> tensors(count);
  std::vector<Fact> facts(count);
  std::vector<const Fact*> reads(count);
  for (size_t i = 0; i < count; ++i) {
    const ValueId id = i < layer.inputs.size() ? layer.inputs[i] : layer.operands[i - layer.inputs.size()];
    if (id == kAbsent) continue;
    tensors[i] = rounds_read(layer, i) ? rounded_to_half(values[id]) : values[id];
    facts[i] = Fact::of(tensors[i]);
    facts[i].dead = !values[id];
    reads[i] = &facts[i];
  }
  try {
    std::vector<Tensor> outputs = evaluate(layer, tensors, reads, run_body);
    switch (outputs[0].type == DataType::kFloat32 ? storage_type(layer.precision) : StorageType::kFloat32) {
      case StorageType::kFloat32: break;
      case StorageType::kFloat16: outputs[0] = rounded_to_half(outputs[0]); break;
    }
    for (size_t i = 0; i < outputs.size(); ++i) values[layer.outputs[i]] = std::move(outputs[i]);
  } catch (const Failure& failure) {
    rules::blame(layer, reads, failure);
  }
}

std::vector<Tensor> initial_values(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<Tensor> values(graph.values.size());
  std::ranges::transform(graph.values, values.begin(), &Value::constant);
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].value] = inputs[i];
  return values;
}

std::vector<Tensor> evaluate_constants(const Graph& graph, const std::vector<bool>& wanted) {
  std::vector<Tensor> constants = initial_values(graph);
  for (const Layer& layer : graph.layers) {
    if (!wanted.empty() && !wanted[layer.outputs[0]]) continue;
    if (std::ranges::all_of(layer.reads(), [&](ValueId id) { return bool(constants[id]); }))
      evaluate_layer(layer, constants);
  }
  return constants;
}

std::vector<Tensor> evaluate_graph(const Graph& graph, std::span<const Tensor> inputs) {
  rules::check_structure(graph);
  if (inputs.size() != graph.inputs.size()) {
    fail(ErrorCode::kInvalidArgument, "the model has ", graph.inputs.size(), " inputs, not ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) check_declared(graph.inputs[i], inputs[i]);
  std::vector<Tensor> values = initial_values(graph, inputs);

  std::vector<int> uses_left = graph.count_uses();
  for (const Layer& layer : graph.layers) {
    evaluate_layer(layer, values);
    for (const ValueId id : layer.reads()) {
      if (--uses_left[id] == 0) values[id] = {};
    }
  }

  std::vector<Tensor> outputs(graph.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = values[graph.outputs[i].value];
    require(static_cast<bool>(outputs[i]), "output \"", graph.outputs[i].name,
            "\" lies in a branch not taken");
  }
  return outputs;
}

}  // namespace samebit
