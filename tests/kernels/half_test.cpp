// What random graphs seldom meet of fp16 and fp16-math.

#include <algorithm>

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

Tensor floats(const Shape& shape, std::initializer_list<float> values) {
  const Tensor tensor = Tensor::zeros(DataType::kFloat32, shape);
  std::copy(values.begin(), values.end(), tensor.as<float>());
  return tensor;
}

void check_fp16(const Model& model, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> expected = reference_outputs(model, inputs);
  for (const Runner& runner : runners()) {
    if (runner.options.threads > 2) continue;
    INFO(runner.name);
    Session session = session_of(model, runner.options);
    CHECK(difference(run(session, inputs), expected) == "");
  }
}

TEST_CASE("an fp16 multiply-add rounds once") {
  // The products 1072.5 and 1105.5 are ties, which 2^-24 breaks; in float32 it would be lost.
  Trial trial(0);
  const ValueId left = trial.input(floats({1, 2}, {0x1p-12F, 33}));
  const ValueId right = trial.constant(floats({2, 2}, {0x1p-12F, -0x1p-12F, 32.5F, 33.5F}));
  trial.output(trial.layer(op::MatMul{}, {left, right}));

  Formula formula;
  const int addend = formula.tensor(trial.input(floats({1, 2}, {0x1p-24F, -0x1p-24F})));
  formula.apply(Opcode::kFma, Formula::kResult, formula.number(33), addend);
  trial.layer(op::Elementwise{}, {trial.input(floats({1, 2}, {32.5F, 33.5F}))});
  trial.output(trial.express(formula));

  const Model model = model_in(trial.graph, Precision::kFp16Math);
  const Tensor expected = floats({1, 2}, {1073, 1105});
  for (const Runner& runner : runners()) {
    INFO(runner.name);
    Session session = session_of(model, runner.options);
    CHECK(difference(run(session, trial.inputs), {expected, expected}) == "");
  }
}

TEST_CASE("weights in 16 bits serve many pixels") {
  Trial trial(0);
  trial.output(conv(trial, trial.input({1, 200, 3, 7}), 150, Sliding::square(3), 2));
  trial.output(conv_transpose(trial, trial.input({1, 190, 1, 18}), 180, Sliding::square(2, 2)));
  for (const Shape& weights : {Shape{370, 360}, Shape{4500, 30}, Shape{1500, 90}})
    trial.output(trial.layer(op::MatMul{}, {trial.input({19, weights[0]}), trial.weights(weights)}));
  check_fp16(model_in(trial.graph, Precision::kFp16), trial.inputs);
}

TEST_CASE("convolutions with many weights in 16 bits, in tiles of every width") {
  for (const int64_t channels : {3, 13, 24, 45, 64}) {
    INFO(channels);
    Trial trial(channels);
    const ValueId x = trial.input({1, 4200 / (9 * channels) + 1, 3, 37});
    trial.output(with_epilogue(trial, conv(trial, x, channels, Sliding::square(3, 2)), 1));
    trial.output(conv(trial, trial.input({1, 4200 / channels, 1, 21}), channels, Sliding::square(1)));
    check_fp16(model_in(trial.graph, Precision::kFp16), trial.inputs);
  }
}

TEST_CASE("cheap expressions convert in registers, in groups of vectors and in what is left") {
  for (const Opcode opcode :
       {Opcode::kAdd, Opcode::kMultiply, Opcode::kFma, Opcode::kClamp, Opcode::kPrelu}) {
    INFO(std::string(name_of(opcode)));
    Trial trial(0);
    const Shape shape{3 * 64 + 16 + 5};
    // Results in the arena are halves, and outputs are floats.
    ValueId x = trial.input(shape);
    for (int i = 0; i < 3; ++i) {
      Formula formula;
      const int second = formula.tensor(trial.input(shape));
      formula.apply(opcode, Formula::kResult, second, formula.number(0.3F));
      trial.layer(op::Elementwise{}, {x});
      x = trial.express(formula);
      if (i > 0) trial.output(x);
    }
    check_fp16(model_in(trial.graph, Precision::kFp16), trial.inputs);
  }
}

TEST_CASE("the plans of one model widen the same weights in registers and by panels") {
  Trial trial(0);
  const ValueId x =
      trial.input(trial.random.tensor({1, 24, 2, 2}, Numbers::kPlain), Shape{1, 24, kDynamic, kDynamic});
  trial.output(conv(trial, x, 20, Sliding::square(3)));
  const Model model = model_in(trial.graph, Precision::kFp16);
  check_fp16(model, trial.inputs);
  check_fp16(model, {trial.random.tensor({1, 24, 9, 9}, Numbers::kPlain)});
}

TEST_CASE("a weight that fp16 makes infinite meets the padding in every plan") {
  Trial trial(0);
  const ValueId x = trial.input(floats({1, 1, 1, 2}, {1, 2}), Shape{1, 1, 1, kDynamic});
  const op::Conv padded{{}, {1, 1}, {1, 1}, {0, 1, 0, 0}, {}, 1};
  for (const float weight : {1.0F, 1e6F})
    trial.output(trial.layer(padded, {x, trial.constant(floats({1, 1, 1, 2}, {weight, 1}))}));
  const Model model = model_in(trial.graph, Precision::kFp16);
  check_fp16(model, trial.inputs);
  check_fp16(model, {floats({1, 1, 1, 3}, {1, 2, 3})});
}

TEST_CASE("a long softmax converts its pixels between products") {
  Trial trial(0);
  const ValueId scores = trial.layer(op::MatMul{}, {trial.input({2, 130, 4}), trial.input({2, 4, 301})});
  const ValueId shares = trial.layer(op::Softmax{{}, 2}, {scores});
  trial.output(trial.layer(op::MatMul{}, {shares, trial.input({2, 301, 9})}));
  trial.output(trial.layer(op::Softmax{{}, 1}, {trial.input({3, 300})}));
  check_fp16(model_in(trial.graph, Precision::kFp16), trial.inputs);
}

TEST_CASE("one number fills the padded channels of halves") {
  Trial trial(0);
  const Tensor padding = Tensor::zeros(DataType::kFloat32, {1, 19, 3, 5});
  std::fill_n(padding.as<float>(), padding.count(), 0.3F);
  const ValueId x = conv(trial, trial.input({1, 2, 3, 5}), 7, Sliding::square(1));
  trial.output(conv(trial, concat(trial, {x, trial.constant(padding)}, 1), 9, Sliding::square(1)));
  check_fp16(model_in(trial.graph, Precision::kFp16), trial.inputs);
}

TEST_CASE("fp16 tensors take half the arena") {
  // The mean needs all of the first result, so that cannot stay in a ring.
  Trial trial(0);
  const ValueId x = conv(trial, trial.input({1, 1, 64, 64}), 32, Sliding::square(1));
  const ValueId mean = trial.layer(op::Reduce{{}, op::ReduceKind::Mean, {2, 3}, true}, {x});
  trial.output(binary(trial, Opcode::kMultiply, x, mean));
  const auto arena_bytes = [&](Precision precision) {
    Session session = session_of(model_in(trial.graph, precision), {1});
    run(session, trial.inputs);
    return Internals::arena_bytes(session);
  };
  CHECK(arena_bytes(Precision::kFp16) <= arena_bytes(Precision::kFp32) * 6 / 10);
}

}  // namespace
}  // namespace samebit::test
