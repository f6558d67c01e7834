#include "tests/converter/passes/net.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "converter/passes/editing/editor.hpp"
#include "runtime/primitives/evaluate.hpp"

namespace samebit::passes {
namespace {

bool is_close(const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  if (a.type != DataType::kFloat32 || a.type != b.type || a.shape != b.shape) return a.same_bits(b);
  for (int64_t i = 0; i < a.count(); ++i) {
    const float expected = b.as<float>()[i];
    const float found = a.as<float>()[i];
    if (found != expected && !(std::abs(found - expected) <= 1e-4F * (1 + std::abs(expected)))) return false;
  }
  return true;
}

std::string describe(const Layer& layer) {
  std::string steps;
  for (const Instruction& step : layer.expression) {
    if (arity(step.opcode) > 0) steps += std::string(steps.empty() ? "(" : ",") + name_of(step.opcode);
  }
  return (layer.as<op::Elementwise>() && !steps.empty() ? "" : name_of(layer.primitive)) + steps +
         (steps.empty() ? "" : ")");
}

}  // namespace

Tensor Net::random(const Shape& shape) {
  std::vector<float> elements(shape.count());
  for (float& element : elements) element = static_cast<float>(generator_() % 4001) / 1000 - 2;
  return Tensor::of(shape, elements);
}

ValueId Net::add_value(const Tensor& actual, bool is_constant) {
  actual_.push_back(actual);
  return graph_.add_value({std::to_string(graph_.values.size()), is_constant ? actual : Tensor()});
}

ValueId Net::input(const Shape& actual, const std::optional<Shape>& declared) {
  return input(random(actual), declared);
}

ValueId Net::input(const Tensor& tensor, const std::optional<Shape>& declared) {
  const ValueId value = add_value(tensor, false);
  graph_.inputs.push_back({graph_.values[value].name, value, tensor.type, declared.value_or(tensor.shape)});
  inputs_.push_back(tensor);
  return value;
}

ValueId Net::constant(const Tensor& tensor) { return add_value(tensor, true); }

ValueId Net::add(Layer layer) {
  const ValueId output = add_value({}, false);
  layer.outputs = {output};
  layer.origins = {{graph_.values[output].name, describe(layer)}};
  evaluate_layer(layer, actual_);
  graph_.layers.push_back(std::move(layer));
  return output;
}

ValueId Net::layer(const Primitive& primitive, const std::vector<ValueId>& inputs) {
  return add({primitive, inputs});
}

ValueId Net::apply(Opcode opcode, const std::vector<ValueId>& tensors, DataType result) {
  Layer step{op::Elementwise()};
  for (const ValueId value : tensors) {
    const Tensor& known = graph_.values[value].constant;
    if (known && known.type == DataType::kFloat32 && known.shape.rank() == 0) {
      step.expression.push_back(float_constant(*known.as<float>()));
      continue;
    }
    step.expression.push_back({.type = actual_[value] ? actual_[value].type : DataType::kFloat32,
                               .a = static_cast<uint8_t>(step.reads().size())});
    (step.inputs.empty() ? step.inputs : step.operands).push_back(value);
  }
  step.expression.push_back({opcode, result, 0, static_cast<uint8_t>(arity(opcode) > 1 ? 1 : 0),
                             static_cast<uint8_t>(arity(opcode) > 2 ? 2 : 0)});
  return add(std::move(step));
}

ValueId Net::batch_norm(ValueId x) {
  const Shape shape = {actual_[x].shape[1], 1, 1};
  return apply(Opcode::kFma, {x, weights(shape), weights(shape)});
}

ValueId Net::conv(ValueId x, int64_t channels, int64_t kernel, int64_t groups) {
  return conv_with(x, weights({channels, actual_[x].shape[1] / groups, kernel, kernel}), groups);
}

ValueId Net::conv_with(ValueId x, ValueId kernel, int64_t groups) {
  op::Conv attributes;
  attributes.strides = attributes.dilations = {1, 1};
  attributes.pads = {0, 0, 0, 0};
  attributes.groups = groups;
  return layer(attributes, {x, kernel, weights({actual_[kernel].shape[0]})});
}

ValueId Net::pool(ValueId x, op::PoolKind kind, const Integers& kernel, int64_t pad) {
  op::Pool attributes;
  attributes.kind = kind;
  attributes.kernel = kernel;
  attributes.strides = attributes.dilations = {1, 1};
  attributes.pads.assign(4, pad);
  return layer(attributes, {x});
}

ValueId Net::transpose(ValueId x, const Integers& order) { return layer(op::Transpose{{}, order}, {x}); }

ValueId Net::slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return layer(op::Slice(), {x, list({start}), list({end}), list({axis}), list({step})});
}

ValueId Net::gather(ValueId x, int64_t axis, const Tensor& indices) {
  return layer(op::Gather{{}, op::Indexing::Slices, axis}, {x, constant(indices)});
}

ValueId Net::concat(const std::vector<ValueId>& parts, int64_t axis) {
  return layer(op::Concat{{}, axis}, parts);
}

ValueId Net::branch(ValueId x, ValueId condition, bool when) {
  return layer(op::Switch{{}, when}, {x, condition});
}

std::string Net::after(const std::vector<ValueId>& outputs, const std::vector<Pass>& passes) {
  result_ = {graph_};
  for (const ValueId value : outputs) result_.graph.outputs.push_back({graph_.values[value].name, value});
  if (passes.empty()) optimize(result_);
  for (const Pass pass : passes) {
    Editor editor(std::move(result_.graph));
    pass(editor);
    result_.graph = std::move(editor).finish();
  }
  check_numbers();
  std::string layers;
  for (const Layer& each : result_.graph.layers) layers += (layers.empty() ? "" : " ") + describe(each);
  return layers;
}

void Net::check_numbers() const {
  const Graph& graph = result_.graph;
  infer_graph(graph);
  std::vector<Tensor> values;
  for (const Value& value : graph.values) values.push_back(value.constant);
  for (size_t i = 0; i < inputs_.size(); ++i) values[graph.inputs[i].value] = inputs_[i];
  for (const Layer& each : graph.layers) evaluate_layer(each, values);

  const auto check = [&](const std::string& name, ValueId value) {
    CHECK_MESSAGE(is_close(values[value], actual_[std::stoi(name)]), "tensor ", name, " has changed");
  };
  for (const GraphOutput& output : graph.outputs) check(output.name, output.value);
  for (ValueId value = 0; value < std::ssize(values); ++value) {
    if (!graph.values[value].name.empty()) check(graph.values[value].name, value);
  }
}

}  // namespace samebit::passes
