#include "runtime/primitives/precision.hpp"

#include "kernels/half.hpp"
#include "runtime/session/internals.hpp"
#include "tests/runtime/primitives/layers.hpp"

namespace samebit::test {
namespace {

Layer lowered(Layer layer, Precision precision, uint16_t block = 4) {
  layer.precision = precision;
  layer.block = block;
  return layer;
}

/// Runs the reference, and holds a session to the same bits. All but the first tensor are constants.
Tensor run_both(const Layer& layer, const std::vector<Tensor>& tensors) {
  Graph graph{.layers = {layer}};
  for (const Tensor& tensor : tensors) graph.add_value({"", graph.values.empty() ? Tensor() : tensor});
  graph.inputs = {{"x", 0, tensors[0].type, tensors[0].shape}};
  graph.outputs = {{"y", graph.add_value({})}};
  const Tensor expected = evaluate_graph(graph, {tensors.data(), 1})[0];
  Session session = unwrap(Session::create(Internals::make_model(graph), {1}));
  const TensorView input = tensors[0].view();
  CHECK(show(Tensor::borrow(unwrap(session.run({&input, 1}))[0])) == show(expected));
  return expected;
}

float first_of(const Primitive& primitive, const std::vector<Tensor>& tensors, Precision precision,
               uint16_t block = 4) {
  return run_both(lowered(layer_on(primitive, tensors), precision, block), tensors).as<float>()[0];
}

Tensor ones(const Shape& shape) { return floats(shape, std::vector<float>(shape.count(), 1)); }

/// fp16 cannot add 1 to 2048. So of the ones in this sum, exactly those in the first block are lost.
float first_block(int64_t depth, int64_t rows, int64_t columns, uint16_t length) {
  const op::Conv conv{.strides = {1, 1}, .dilations = {1, 1}, .pads = {0, 0, 0, 0}};
  const Shape shape{1, depth, rows, columns};
  Tensor weights = ones(shape);
  weights.as<float>()[0] = 2048;
  Layer layer = layer_on(conv, {ones(shape), weights});
  layer.expression = {{Opcode::kInput}, float_constant(2047), {Opcode::kSubtract, DataType::kFloat32, 0, 1}};
  const float kept =
      run_both(lowered(layer, Precision::kFp16Math, length), {ones(shape), weights}).as<float>()[0];
  return static_cast<float>(shape.count()) - kept + 1;
}

TEST_CASE("rounding to fp16 agrees with the conversion at every number and on both sides of every tie") {
  int wrong = 0;
  for (uint16_t bits = 0; bits < 0x7C00; ++bits) {
    const float low = to_float(static_cast<Half>(bits));
    const float tie = (low + std::min(to_float(static_cast<Half>(bits + 1)), 65536.0F)) / 2;
    for (const float x : {low, -low, tie, -tie, std::nextafter(tie, 0.0F), std::nextafter(tie, kInf)}) {
      wrong += std::bit_cast<uint32_t>(round_to_half(x)) != std::bit_cast<uint32_t>(to_float(to_half(x)));
      wrong += round_to_half(double{x}) != round_to_half(x);
    }
  }
  CHECK(wrong == 0);
  CHECK(round_to_half(3e38F) == kInf);
  CHECK(round_to_half(-kInf) == -kInf);
  CHECK(std::isnan(round_to_half(kNan)));
}

TEST_CASE("an fp16 fused multiply-add is rounded once") {
  // 3 * 683 is the tie 2049, and float32 is too coarse to see the 2^-24 that breaks it.
  CHECK(half_fma(3, 683, 0x1p-24F) == 2050);
  CHECK(half_fma(3, 683, 0) == 2048);
  const std::vector<Tensor> tensors = {floats({1, 2}, {0x1p-24F, 3}), floats({2, 1}, {1, 683})};
  CHECK(first_of(op::MatMul(), tensors, Precision::kFp16Math) == 2050);
  CHECK(first_of(op::MatMul(), tensors, Precision::kFp16) == 2048);
}

TEST_CASE("fp16 totals round after each block, and fp32 totals do not") {
  const std::vector<Tensor> tensors = {ones({1, 5}), floats({5, 1}, {2048, 1, 1, 1, 1})};
  Layer layer = lowered(layer_on(op::MatMul(), tensors), Precision::kFp16Math, 1);
  CHECK(run_both(layer, tensors).as<float>()[0] == 2052);
  layer.half_totals = true;
  CHECK(run_both(layer, tensors).as<float>()[0] == 2048);
  layer.block = 2;
  CHECK(run_both(layer, tensors).as<float>()[0] == 2048 + 2 + 2);  // The last sum, 2051, is a tie.
}

TEST_CASE("sigmoid and hard-swish after fp16 totals are within their bounds at every fp16 number") {
  std::vector<float> numbers;
  for (int bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7FFF) < 0x7C00) numbers.push_back(to_float(static_cast<Half>(bits)));
  }
  const std::vector<Tensor> tensors = {floats({std::ssize(numbers), 1}, numbers), ones({1, 1})};
  for (const Opcode opcode : {Opcode::kSigmoid, Opcode::kHardSwish}) {
    Layer layer = lowered(layer_on(op::MatMul(), tensors), Precision::kFp16Math);
    layer.half_totals = true;
    layer.expression = {{Opcode::kInput}, {opcode}};
    const Tensor results = run_both(layer, tensors);
    int wrong = 0;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const double x = numbers[i];
      const double exact =
          opcode == Opcode::kSigmoid ? 1 / (1 + std::exp(-x)) : x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
      const double absolute = opcode == Opcode::kSigmoid ? 2.3e-5 : 4e-4;
      wrong += !(std::abs(results.as<float>()[i] - exact) <= 0x1.8p-10 * std::abs(exact) + absolute);
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("fp16 rounds inputs, weights and the output, and nothing between") {
  const auto dot = [](const std::vector<float>& a, const Tensor& b) {
    return first_of(op::MatMul(), {floats({1, std::ssize(a)}, a), b}, Precision::kFp16);
  };
  CHECK(dot({2049, -2048}, ones({2, 1})) == 0);
  CHECK(dot({1, -1}, floats({2, 1}, {2049, 2048})) == 0);
  CHECK(dot({2048, 1}, ones({2, 1})) == 2048);
  CHECK(dot({2048, 1, -2048}, ones({3, 1})) == 1);
  CHECK(dot({60000, 60000}, ones({2, 1})) == kInf);
  CHECK(dot({2, 3}, narrowed_to_half(floats({2, 1}, {0.5, 7}))) == 22);
}

TEST_CASE("fp16-math blocks follow kernel rows where they are short, and else stay inside a tap") {
  CHECK(first_block(1, 3, 3, 32) == 9);
  CHECK(first_block(1, 7, 7, 32) == 28);
  CHECK(first_block(1, 2, 40, 32) == 40);
  CHECK(first_block(3, 5, 5, 32) == 30);
  CHECK(first_block(16, 3, 3, 32) == 16);
  CHECK(first_block(50, 3, 3, 32) == 32);
  const std::vector<Tensor> tensors = {floats({1, 6}, {2048, 1, 1, 1, 1, 1}), ones({6, 1})};
  CHECK(first_of(op::MatMul(), tensors, Precision::kFp16Math, 4) == 2050);
  CHECK(first_of(op::MatMul(), tensors, Precision::kFp16Math, 2) == 2052);
}

TEST_CASE("only an Elementwise layer in fp16-math rounds inside its expression") {
  const std::vector<Tensor> x = {floats({2048})};
  const auto added_and_taken_away = [&](const Primitive& primitive, Precision precision) {
    Layer layer = layer_on(primitive, x);
    layer.expression = {{Opcode::kInput},
                        float_constant(1),
                        {Opcode::kAdd, DataType::kFloat32, 0, 1},
                        {Opcode::kSubtract, DataType::kFloat32, 2, 0}};
    return run_both(lowered(layer, precision), x).as<float>()[0];
  };
  CHECK(added_and_taken_away(op::Elementwise(), Precision::kFp16) == 1);
  CHECK(added_and_taken_away(op::Elementwise(), Precision::kFp16Math) == 0);
  CHECK(added_and_taken_away(op::Reduce(), Precision::kFp16Math) == 1);
}

TEST_CASE("sampling coordinates stay wide") {
  // fp16 would round this grid to 1, and so sample the 0.
  const std::vector<Tensor> tensors = {floats({1, 1, 1, 2}, {8192, 0}),
                                       floats({1, 1, 1, 2}, {1 - 0x1p-12F, 0})};
  CHECK(first_of(op::GridSample{.interpolation = op::Interpolation::Linear, .align_corners = true}, tensors,
                 Precision::kFp16) == 1);
}

TEST_CASE("a precision that a layer cannot have is refused") {
  const std::vector<Tensor> x = {ones({1, 1}), ones({1, 1})};
  check_mentions(
      failure_of([&] { run_all(lowered(layer_on(op::ShapeOf(), {x[0]}), Precision::kFp16), {x[0]}); }),
      "precision fp16");
  check_mentions(failure_of([&] { first_of(op::MatMul(), x, Precision::kFp16Math, 0); }), "block length");
}

}  // namespace
}  // namespace samebit::test
