#include "tests/trials/trial.hpp"

#include "runtime/base/failure.hpp"

namespace samebit::test {

int Formula::add(const Instruction& instruction) {
  expression.push_back(instruction);
  return static_cast<int>(expression.size()) - 1;
}

int Formula::number(float value) { return add(float_constant(value)); }

int Formula::tensor(ValueId value, DataType type) {
  operands.push_back(value);
  return add({Opcode::kInput, type, static_cast<uint8_t>(operands.size())});
}

int Formula::apply(Opcode opcode, int a, int b, int c) {
  const bool compares = is_comparison(opcode);
  return add({opcode, compares ? DataType::kBool : expression[opcode == Opcode::kSelect ? b : a].type,
              static_cast<uint8_t>(a), static_cast<uint8_t>(arity(opcode) > 1 ? b : 0),
              static_cast<uint8_t>(arity(opcode) > 2 ? c : 0)});
}

int Formula::cast(int a, DataType type) { return add({Opcode::kCast, type, static_cast<uint8_t>(a)}); }

ValueId Trial::add_value(const Fact& fact) {
  facts_.push_back(fact);
  return graph.add_value({text("v", graph.values.size()), fact.value});
}

ValueId Trial::input(const Tensor& tensor, const std::optional<Shape>& declared) {
  const ValueId value = add_value(Fact::of(tensor.type, tensor.shape));
  graph.inputs.push_back({graph.values[value].name, value, tensor.type, declared.value_or(tensor.shape)});
  inputs.push_back(tensor);
  return value;
}

ValueId Trial::input(const Shape& shape, DataType type) { return input(random.tensor(shape, numbers, type)); }

ValueId Trial::constant(const Tensor& tensor) { return add_value(Fact::of(tensor)); }

ValueId Trial::weights(const Shape& shape) {
  const bool like_inputs = numbers == Numbers::kWhole || random.one_in(4);
  return constant(random.tensor(shape, like_inputs ? numbers : Numbers::kPlain));
}

ValueId Trial::layer(const Primitive& primitive, const std::vector<ValueId>& reads, Precision precision) {
  const ValueId value = add_value({});
  Layer added{primitive, reads, {value}, {}, {}, {{graph.values[value].name, name_of(primitive)}}, precision};
  if (added.as<op::TopK>()) added.outputs.push_back(add_value({}));
  infer_layer(added, facts_);
  graph.layers.push_back(std::move(added));
  return value;
}

std::vector<ValueId> Trial::loop(const Graph& body, uint32_t carried, const std::vector<ValueId>& reads) {
  Layer added{op::Loop{{}, carried}, reads};
  added.body = std::make_shared<Graph>(body);
  for (size_t i = 1; i < body.outputs.size(); ++i) added.outputs.push_back(add_value({}));
  infer_layer(added, facts_);
  return graph.layers.emplace_back(std::move(added)).outputs;
}

ValueId Trial::express(const Formula& formula) {
  Layer& latest = graph.layers.back();
  latest.expression = formula.expression;
  latest.operands = formula.operands;
  infer_layer(latest, facts_);
  return latest.outputs[0];
}

void Trial::output(ValueId value) { graph.outputs.push_back({text("out", graph.outputs.size()), value}); }

std::string Trial::describe() const {
  const auto show = [&](ValueId value) {
    if (value == kAbsent) return text(" -");
    return text(graph.values[value].constant ? " c" : " v", value, facts_[value].shape);
  };
  std::string lines;
  for (const Layer& each : graph.layers) {
    lines += text("\n", show(each.outputs[0]), " ", type(each.outputs[0]), " = ", name_of(each.primitive));
    for (const ValueId value : each.reads()) lines += show(value);
    for (const Instruction& step : each.expression) lines += text(" ", name_of(step.opcode));
  }
  for (const GraphOutput& each : graph.outputs) lines += text("\n ", each.name, " =", show(each.value));
  return lines;
}

}  // namespace samebit::test
