#include "tests/runtime/primitives/layers.hpp"

#include <array>
#include <cmath>
#include <cstdio>

#include "runtime/primitives/arithmetic.hpp"

namespace samebit::test {

Tensor floats(const Shape& shape, const std::vector<float>& elements) {
  REQUIRE(shape.count() == std::ssize(elements));
  return Tensor::of(shape, elements);
}

Tensor floats(const std::vector<float>& elements) { return Tensor::list(elements); }

Tensor ints(const Shape& shape, const Ints& elements) {
  REQUIRE(shape.count() == std::ssize(elements));
  return Tensor::of(shape, elements);
}

Tensor ints(const Ints& elements) { return Tensor::list(elements); }

Tensor ramp(const Shape& shape) {
  Tensor tensor = Tensor::zeros(DataType::kFloat32, shape);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) tensor.as<float>()[i] = static_cast<float>(i);
  return tensor;
}

Tensor noise(const Shape& shape, std::mt19937& random) {
  Tensor tensor = Tensor::zeros(DataType::kFloat32, shape);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) {
    tensor.as<float>()[i] = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
  }
  return tensor;
}

Tensor converted(const Tensor& tensor, DataType type) {
  Tensor result = Tensor::zeros(type, tensor.shape);
  run_expression({{Opcode::kInput, tensor.type}, {Opcode::kCast, type}}, {&tensor, 1}, result);
  return result;
}

int64_t pick(std::mt19937& random, int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(random() % static_cast<uint64_t>(highest - lowest + 1));
}

std::string show(const Tensor& tensor) {
  if (!tensor) return "dead";
  std::string shown = text(tensor.type, " ", tensor.shape);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto x = load_as<double>(tensor, i);
    std::array<char, 32> digits{};
    std::snprintf(digits.data(), digits.size(), "%.17g", x);
    shown += " " + (!is_float(tensor.type) ? text(load_word(tensor, i))
                    : std::isnan(x)        ? "nan"
                                           : digits.data());
  }
  return shown;
}

double distance(const Tensor& a, const Tensor& b) {
  if (a.shape != b.shape) return kInf;
  double largest = 0;
  for (int64_t i = 0, count = a.count(); i < count; ++i) {
    const double difference = std::fabs(load_as<double>(a, i) - load_as<double>(b, i));
    largest = std::isnan(difference) ? kInf : std::max(largest, difference);
  }
  return largest;
}

Layer layer_on(const Primitive& primitive, const std::vector<Tensor>& inputs) {
  const auto count = static_cast<ValueId>(inputs.size());
  Layer layer = {.primitive = primitive, .outputs = {count}};
  for (ValueId id = 0; id < count; ++id) layer.inputs.push_back(inputs[id] ? id : kAbsent);
  if (layer.as<op::TopK>()) layer.outputs.push_back(count + 1);
  return layer;
}

std::vector<Tensor> run_all(const Layer& layer, std::vector<Tensor> inputs) {
  const auto count = std::ssize(inputs);
  inputs.resize(inputs.size() + layer.outputs.size());
  evaluate_layer(layer, inputs);
  return {inputs.begin() + count, inputs.end()};
}

Tensor run(const Primitive& primitive, const std::vector<Tensor>& inputs) {
  return run_all(layer_on(primitive, inputs), inputs)[0];
}

Tensor run(Opcode opcode, const std::vector<Tensor>& inputs) {
  Layer layer = layer_on(op::Elementwise{}, inputs);
  layer.operands.assign(layer.inputs.begin() + 1, layer.inputs.end());
  layer.inputs.resize(1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    layer.expression.push_back({Opcode::kInput, inputs[i].type, static_cast<uint8_t>(i)});
  }
  const bool compares = is_comparison(opcode);
  layer.expression.push_back({opcode, compares ? DataType::kBool : inputs.back().type, 0,
                              static_cast<uint8_t>(inputs.size() > 1 ? 1 : 0),
                              static_cast<uint8_t>(inputs.size() > 2 ? 2 : 0)});
  return run_all(layer, inputs)[0];
}

void check_mentions(const std::string& message, const std::string& part) {
  CHECK_MESSAGE(message.find(part) != std::string::npos, "\"", message, "\" lacks \"", part, "\"");
}

}  // namespace samebit::test
