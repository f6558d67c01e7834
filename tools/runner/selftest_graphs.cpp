#include "tools/runner/selftest_graphs.hpp"

#include <cmath>
#include <limits>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"
#include "tools/io/noise.hpp"

namespace samebit {
namespace {

using enum Opcode;
using Ints = std::vector<int64_t>;

Instruction tensor(uint8_t number) { return {kInput, DataType::kFloat32, number}; }
Instruction apply(Opcode opcode, uint8_t a, uint8_t b = 0, uint8_t c = 0) {
  return {opcode, DataType::kFloat32, a, b, c};
}

class Builder {
 public:
  static constexpr ValueId kGiven = 0;

  Builder(const Shape& input, Precision precision, DataType type = DataType::kFloat32)
      : precision_(precision) {
    graph_.inputs.push_back({"x", graph_.add_value({}), type, input});
  }

  ValueId constant(const Tensor& elements) { return graph_.add_value({"", elements}); }
  ValueId noise(const Shape& shape) {
    return constant(make_noise(DataType::kFloat32, shape, static_cast<uint32_t>(graph_.values.size())));
  }

  ValueId bytes(const Shape& shape, DataType type) {
    Tensor elements = make_noise(DataType::kUint8, shape, static_cast<uint32_t>(graph_.values.size()));
    elements.type = type;
    return constant(elements);
  }
  ValueId layer(const Primitive& primitive, const std::vector<ValueId>& inputs,
                const Expression& expression = {}, const std::vector<ValueId>& operands = {}) {
    const ValueId output = graph_.add_value({});
    const uint16_t block = computes_in_halves(precision_) ? 32 : 0;
    graph_.layers.push_back({primitive,
                             inputs,
                             {output},
                             expression,
                             operands,
                             {{text(output), name_of(primitive)}},
                             precision_,
                             block});
    return output;
  }

  Graph finish(std::initializer_list<ValueId> outputs) {
    for (const ValueId value : outputs) graph_.outputs.push_back({text(value), value});
    return std::move(graph_);
  }

 private:
  Graph graph_;
  Precision precision_;
};

op::Conv conv(int64_t stride, int64_t pad, int64_t groups = 1,
              op::Algorithm algorithm = op::Algorithm::Direct) {
  return {{}, {stride, stride}, {1, 1}, Ints(4, pad), {}, groups, algorithm};
}

/// Large enough for every device's tiles and threads, with a remainder everywhere.
Graph segmentation(const Shape& input, Precision precision) {
  Builder net(input, precision);
  const ValueId stem = net.layer(conv(2, 1), {Builder::kGiven, net.noise({18, 3, 3, 3}), net.noise({18})},
                                 {tensor(0), apply(kHardSwish, 0)});
  // Each noise takes the next seed, and compilers evaluate arguments in different orders.
  const ValueId slopes = net.noise({62, 1, 1});
  ValueId x = net.layer(conv(1, 0), {stem, net.noise({62, 18, 1, 1})},
                        {tensor(0), tensor(1), apply(kPrelu, 0, 1)}, {slopes});
  x = net.layer(conv(2, 1, 62), {x, net.noise({62, 1, 3, 3}), net.noise({62})},
                {tensor(0), float_constant(0), float_constant(6), apply(kClamp, 0, 1, 2)});
  const auto algorithm = computes_in_halves(precision) ? op::Algorithm::Direct : op::Algorithm::Winograd;
  x = net.layer(conv(1, 1, 1, algorithm), {x, net.noise({10, 62, 3, 3})});
  x = net.layer(op::Pool{{}, op::PoolKind::Average, {2, 2}, {1, 1}, {1, 1}, {0, 0, 1, 1}}, {x});
  x = net.layer(op::Resize{{}, op::Interpolation::Linear},
                {x, kAbsent, kAbsent, net.constant(Tensor::list(Ints{1, 10, 37, 41}))});
  return net.finish({x, net.layer(op::ArgMax{{}, 1}, {x})});
}

Graph with_half_totals(const Shape& input, Precision precision) {
  Graph graph = segmentation(input, precision);
  graph.layers[0].expression = {tensor(0), apply(kSigmoid, 0), apply(kMultiply, 0, 1)};
  for (Layer& layer : graph.layers) layer.half_totals = half_block(layer) > 0;
  return graph;
}

/// Numbers from all over the range of bytes, with zero points for the inputs and for the weights.
Graph quantized(const Shape& input, Precision precision) {
  Builder net(input, precision, DataType::kUint8);
  const auto product = [&](const op::Conv& window, ValueId x, const Shape& filters, float scale,
                           DataType result) {
    const ValueId weights = net.bytes(filters, DataType::kInt8);
    const ValueId bias = net.noise({filters[0]});
    const ValueId factor = net.constant(Tensor::scalar(scale));
    const ValueId data_zero = net.bytes({filters[1] * window.groups}, DataType::kUint8);
    const ValueId weight_zero =
        result == DataType::kFloat32 ? net.bytes({filters[0]}, DataType::kInt8) : kAbsent;
    const Expression to_bytes{
        tensor(0), float_constant(128), apply(kAdd, 0, 1), apply(kRound, 2), {kCast, result, 3}};
    return net.layer(window, {x, weights, bias, factor, data_zero, weight_zero},
                     is_float(result) ? Expression() : to_bytes);
  };
  ValueId x = product(conv(2, 1), Builder::kGiven, {18, 3, 3, 3}, 1e-3F, DataType::kUint8);
  x = product(conv(1, 0), x, {62, 18, 1, 1}, 1e-3F, DataType::kUint8);
  x = product(conv(2, 1, 62), x, {62, 1, 3, 3}, 2e-3F, DataType::kUint8);
  return net.finish({product(conv(1, 1), x, {10, 62, 3, 3}, 1, DataType::kFloat32)});
}

Graph attention(const Shape& input, Precision precision) {
  Builder net(input, precision);
  const ValueId keys = net.layer(op::Transpose{{}, {0, 2, 1}}, {Builder::kGiven});
  const ValueId shares = net.layer(op::Softmax{{}, 2}, {net.layer(op::MatMul{}, {Builder::kGiven, keys})});
  return net.finish({shares, net.layer(op::Reduce{{}, op::ReduceKind::Mean, {1, 2}}, {shares})});
}

Graph functions(const Shape& input, Precision precision) {
  Builder net(input, precision);
  const auto of = [&](Opcode opcode) {
    return net.layer(op::Elementwise{}, {Builder::kGiven}, {tensor(0), apply(opcode, 0)});
  };
  return net.finish({of(kExp), of(kLog), of(kTanh), of(kErf), of(kSigmoid), of(kSqrt)});
}

Graph underflow(const Shape& input, Precision precision) {
  Builder net(input, precision);
  const ValueId tiny = net.layer(op::Elementwise{}, {Builder::kGiven},
                                 {tensor(0), float_constant(0x1p-130F), apply(kMultiply, 0, 1)});
  return net.finish({net.layer(op::MatMul{}, {tiny, net.noise({input[1], 9})})});
}

/// From 2^-20 to 64 in size, after the special numbers.
Tensor wide_range(int64_t count) {
  const Tensor numbers = make_noise(DataType::kFloat32, {count}, 0);
  float* x = numbers.as<float>();
  for (int i = 0; i < count; ++i) x[i] = std::ldexp(x[i], 6 - i % 27);
  using Limits = std::numeric_limits<float>;
  for (const float special :
       {0.0F, -0.0F, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::max()})
    *x++ = special;
  return numbers;
}

}  // namespace

std::vector<SelfTest> self_tests() {
  using enum Precision;
  std::vector<SelfTest> tests;
  const auto add = [&](const char* name, Graph (*build)(const Shape&, Precision), const Tensor& input,
                       Precision precision, const char* digest) {
    tests.push_back({text(name, " in ", name_of(precision)), build(input.shape, precision), input, digest,
                     build == underflow});
  };
  const Tensor image = make_noise(DataType::kFloat32, {1, 3, 45, 51}, 0);
  const Tensor tokens = make_noise(DataType::kFloat32, {2, 70, 36}, 0);
  add("segmentation", segmentation, image, kFp32, "7dfb86253cd65db0774de84dcdb76d27");
  add("segmentation", segmentation, image, kFp16, "5d6437026585d39f29cb0d35bc887cc1");
  add("segmentation", segmentation, image, kFp16Math, "d081861d217e3f2c5060f592f2fe347b");
  add("fp16 totals", with_half_totals, image, kFp16Math, "e85492c167fc697131a2e815ee9b33b9");
  add("quantized", quantized, make_noise(DataType::kUint8, image.shape, 0), kInt8,
      "0e2ef2856c0dcd72ab8cd47a7a81ef1a");
  add("attention", attention, tokens, kFp32, "03cd1e385263208b447251ba20b2a52f");
  add("functions", functions, wide_range(5000), kFp32, "169e925a709d853cddd85857e741dafe");
  add("subnormals", underflow, make_noise(DataType::kFloat32, {20, 36}, 0), kFp32,
      "3ab1293781a9cbd337ebed741b123d8e");
  return tests;
}

}  // namespace samebit
