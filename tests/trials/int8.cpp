#include "tests/trials/int8.hpp"

#include "runtime/primitives/int8.hpp"

namespace samebit::test {
namespace {

Shape with_taps(Shape filters, const Sliding& window) {
  for (const int64_t taps : window.kernel) filters.push_back(taps);
  return filters;
}

int rounded_to_bytes(Formula& formula, int term, DataType type) {
  return formula.cast(formula.apply(Opcode::kRound, term), type);
}

}  // namespace

DataType any_byte_type(Random& random) { return random.among({DataType::kInt8, DataType::kUint8}); }

Tensor any_bytes(Random& random, const Shape& shape, DataType type) {
  const Tensor bytes = random.tensor(shape, Numbers::kPlain, type);
  if (random.one_in(2)) return bytes;
  const int flip = type == DataType::kInt8 ? 128 : 0;
  for (uint8_t& byte : std::span(bytes.as<uint8_t>(), bytes.count())) byte = (byte < 128 ? 0 : 255) ^ flip;
  return bytes;
}

ValueId int8_product(Trial& trial, const Primitive& primitive, ValueId x, const Shape& weights) {
  Random& random = trial.random;
  const WeightLayout layout(primitive, weights);
  const DataType weight_type = random.one_in(3) ? DataType::kUint8 : DataType::kInt8;
  const auto one_or = [&](int64_t channels) { return random.one_in(3) ? Shape{} : Shape{channels}; };
  const auto zero_points = [&](int64_t channels, DataType type) {
    return trial.constant(any_bytes(random, one_or(channels), type));
  };
  // A power of two leaves many results halfway between two bytes.
  const Tensor scale = random.tensor(one_or(layout.outputs()), trial.numbers);
  for (float& factor : std::span(scale.as<float>(), scale.count())) factor *= 0x1p-9F;

  std::vector<ValueId> reads(Int8Inputs::kCount, kAbsent);
  reads[Int8Inputs::kData] = x;
  const Tensor levels = any_bytes(random, weights, weight_type);
  // Within 64, no two products saturate 16 bits, and some kernels rely on that. Within 65, two may.
  if (const int most = random.among({64, 64, 65, 128, 128}); weight_type == DataType::kInt8) {
    for (int8_t& level : std::span(levels.as<int8_t>(), levels.count()))
      level = static_cast<int8_t>(std::clamp<int>(level, -most, most));
  }
  reads[Int8Inputs::kWeights] = trial.constant(levels);
  reads[Int8Inputs::kScale] = trial.constant(scale);
  if (!random.one_in(4)) reads[Int8Inputs::kBias] = trial.weights(one_or(layout.outputs()));
  if (random.one_in(8)) {
    reads[Int8Inputs::kDataZero] = trial.input(Shape{}, trial.type(x));
  } else if (!random.one_in(4)) {
    reads[Int8Inputs::kDataZero] = zero_points(layout.inputs(), trial.type(x));
  }
  if (random.one_in(3)) reads[Int8Inputs::kWeightZero] = zero_points(layout.outputs(), weight_type);
  return trial.layer(primitive, reads, Precision::kInt8);
}

ValueId int8_conv(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups) {
  const op::Conv primitive{{}, window.strides, window.dilations, window.pads, {}, groups};
  return int8_product(trial, primitive, x, with_taps({channels, trial.shape(x)[1] / groups}, window));
}

ValueId int8_conv_transpose(Trial& trial, ValueId x, int64_t channels, const Sliding& window,
                            int64_t groups) {
  const op::ConvTranspose primitive{{}, window.strides, window.dilations, window.pads, {}, groups};
  return int8_product(trial, primitive, x, with_taps({trial.shape(x)[1], channels / groups}, window));
}

ValueId quantized(Trial& trial, int channel_axis, DataType type) {
  Random& random = trial.random;
  const Layer latest = trial.graph.layers.back();
  Formula formula;
  if (!latest.expression.empty()) formula.expression = latest.expression;
  formula.operands = latest.operands;
  const int x = static_cast<int>(formula.expression.size()) - 1;
  const int64_t form = random.between(0, 3);
  if (form == 0) {
    rounded_to_bytes(formula, x, type);
  } else if (form == 1) {
    const int whole =
        formula.apply(Opcode::kRound, formula.apply(Opcode::kMultiply, x, formula.number(12.5F)));
    const int zero = formula.number(static_cast<float>(random.between(-128, 127)));
    rounded_to_bytes(formula, formula.apply(Opcode::kAdd, whole, zero), type);
  } else {
    const Shape shape = trial.shape(latest.outputs[0]);
    Shape channels = Shape::filled(shape.rank() - channel_axis, 1);
    channels[0] = shape[channel_axis];
    const auto coefficient = [&] {
      const Tensor numbers = random.tensor(channels, Numbers::kPlain);
      for (float& number : std::span(numbers.as<float>(), numbers.count())) number *= 40;
      const bool is_one = form == 2 || formula.operands.size() == kMaxOperands;
      return is_one ? formula.number(*numbers.as<float>()) : formula.tensor(trial.constant(numbers));
    };
    const int factor = coefficient();
    rounded_to_bytes(formula, formula.apply(Opcode::kFma, x, factor, coefficient()), type);
  }
  return trial.express(formula);
}

int dequantized(Random& random, Formula& formula, int bytes) {
  const int number = formula.cast(bytes, DataType::kFloat32);
  const int steps =
      formula.apply(Opcode::kSubtract, number, formula.number(static_cast<float>(random.between(-9, 130))));
  return formula.apply(Opcode::kMultiply, steps, formula.number(random.among({0.5F, 0.043F, 0.71F})));
}

ValueId byte_function(Trial& trial, ValueId x) {
  Formula formula(trial.type(x));
  const int number = dequantized(trial.random, formula, Formula::kResult);
  const int silu = formula.apply(Opcode::kMultiply, number, formula.apply(Opcode::kSigmoid, number));
  rounded_to_bytes(formula, formula.apply(Opcode::kDivide, silu, formula.number(0.04F)),
                   any_byte_type(trial.random));
  trial.layer(op::Elementwise{}, {x});
  return trial.express(formula);
}

}  // namespace samebit::test
