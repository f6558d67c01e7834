// What random graphs seldom meet of fp16 and fp16-math.

#include <algorithm>

#include "tests/unit/trials/runners.hpp"

namespace samebit::test {
namespace {

Tensor floats(const Shape& shape, std::initializer_list<float> values) {
  const Tensor tensor = Tensor::zeros(DataType::kFloat32, shape);
  std::copy(values.begin(), values.end(), tensor.as<float>());
  return tensor;
}

Model model_in(Graph graph, Precision precision) {
  for (Layer& layer : graph.layers) {
    layer.precision = precision;
    layer.block = precision == Precision::kFp16Math ? 32 : 0;
  }
  return Internals::make_model(std::move(graph));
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
