// What only a GPU's way of working can get wrong, at sizes that random graphs do not reach.

#include <algorithm>

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

/// Holds the GPU to the CPU, and returns the kernels that the CPU had to run for it.
std::string check_on_gpu(const Trial& trial, Precision precision = Precision::kFp32,
                         Numerics numerics = Numerics::kExact) {
  const Model model = model_in(trial.graph, precision);
  Session cpu = session_of(model, {1});
  Session gpu = session_of(model, gpu_options(numerics));
  CHECK(difference(run(gpu, trial.inputs), run(cpu, trial.inputs)) == "");
  return kernels_on_cpu(gpu, trial.inputs);
}

/// Enough rows and columns for the largest tiles, with a remainder on every side.
Trial large_products(Numbers numbers) {
  Trial trial(0, numbers);
  const ValueId x = conv(trial, trial.input({1, 3, 67, 71}), 18, Sliding::square(1));
  trial.output(conv(trial, x, 61, Sliding::square(3, 2)));
  trial.output(conv(trial, x, 30, Sliding::square(1)));
  trial.output(conv(trial, x, 18, Sliding::square(3, 2), 18));
  trial.output(trial.layer(op::MatMul{}, {trial.input({2, 131, 70}), trial.input({2, 70, 115})}));
  return trial;
}

TEST_CASE("large tiles") {
  for (const Precision precision : {Precision::kFp16, Precision::kFp16Math})
    CHECK(check_on_gpu(large_products(Numbers::kPlain), precision) == "");
}

TEST_CASE("the tiles of a GPU that takes many invocations to fill") {
  Trial trial(0);
  const ValueId x = conv(trial, trial.input({1, 3, 131, 135}), 18, Sliding::square(1));
  trial.output(conv(trial, x, 61, Sliding::square(2)));
  trial.output(conv(trial, x, 30, Sliding::square(1)));
  trial.output(conv(trial, x, 18, Sliding::square(3), 18));
  trial.output(trial.layer(op::MatMul{}, {trial.input({2, 531, 70}), trial.input({2, 70, 499})}));
  CHECK(check_on_gpu(trial, Precision::kFp16) == "");
}

TEST_CASE("a filter with thousands of taps") {
  Trial trial(0);
  const op::Conv long_filter{{}, {1}, {1}, {0, 0}, {}, 1};
  trial.output(trial.layer(long_filter, {trial.input({1, 1, 4100}), trial.weights({3, 1, 4096})}));
  CHECK(check_on_gpu(trial, Precision::kFp16) == "");
}

TEST_CASE("relaxed numerics give the same bits where nothing is rounded") {
  for (const Precision precision : {Precision::kFp32, Precision::kFp16Math})
    CHECK(check_on_gpu(large_products(Numbers::kWhole), precision, Numerics::kRelaxed) == "");
}

TEST_CASE("more work groups than one dimension takes") {
  Trial trial(0);
  trial.output(binary(trial, Opcode::kAdd, trial.input({4100, 1}), trial.input({4099})));
  CHECK(check_on_gpu(trial) == "");
}

TEST_CASE("a Winograd convolution that is transformed in parts") {
  Trial trial(0, Numbers::kWhole);
  const op::Conv winograd{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}, {}, 1, op::Algorithm::Winograd};
  trial.output(trial.layer(winograd, {trial.input({3, 1, 558, 562}), trial.weights({2, 1, 3, 3})}));
  CHECK(check_on_gpu(trial) == "");
}

TEST_CASE("a tensor beyond the range of a buffer, or a chain beyond that of a loop, goes to the CPU") {
  Trial wide(0, Numbers::kWhole);
  const ValueId outer = binary(wide, Opcode::kMultiply, wide.input({5800, 1}), wide.input({5800}));
  wide.output(wide.layer(op::Reduce{{}, op::ReduceKind::Max, {1}, true}, {outer}));
  check_on_gpu(wide);

  for (const int64_t depth : {39'000, 300'000}) {
    Trial deep(0);
    deep.output(deep.layer(op::MatMul{}, {deep.input({1, depth}), deep.weights({depth, 2})}));
    CHECK(check_on_gpu(deep).empty() == (depth < 240'000));
  }
}

TEST_CASE("more operands than buffers") {
  Trial trial(0);
  Formula formula;
  for (int sum = Formula::kResult; formula.operands.size() < kMaxOperands;) {
    const Shape shape = broadcastable(trial.random, {1, 6, 5, 7});
    sum = formula.apply(Opcode::kAdd, sum,
                        formula.tensor(trial.random.one_in(3) ? trial.weights(shape) : trial.input(shape)));
  }
  conv(trial, trial.input({1, 3, 5, 7}), 6, Sliding::square(1));
  trial.output(trial.express(formula));
  CHECK(check_on_gpu(trial) == "");
}

TEST_CASE("bytes and bools are read on the GPU") {
  Trial trial(0);
  Formula formula(DataType::kUint8);
  const int pixel = formula.cast(Formula::kResult, DataType::kFloat32);
  formula.apply(Opcode::kSelect, formula.tensor(trial.input({7, 1}, DataType::kBool), DataType::kBool), pixel,
                formula.number(-1));
  trial.layer(op::Elementwise{}, {trial.input({5, 7, 3}, DataType::kUint8)});
  trial.output(trial.express(formula));
  CHECK(check_on_gpu(trial) == "");
}

TEST_CASE("constants of any type are cast on the GPU, and bools are written there") {
  for (const Precision precision : {Precision::kFp32, Precision::kFp16Math}) {
    Trial trial(0);
    Formula formula;
    const int counts = formula.tensor(trial.list({3, 2049, -(int64_t{1} << 40) - 1}), DataType::kInt64);
    formula.apply(Opcode::kLess, Formula::kResult, formula.cast(counts, DataType::kFloat32));
    trial.layer(op::Elementwise{}, {trial.input({5, 3})});
    trial.output(trial.express(formula));
    CHECK(check_on_gpu(trial, precision) == "");
  }
}

TEST_CASE("a function of a constant, before an emulated multiply-add, compiles") {
  Trial trial(0);
  Formula formula;
  formula.apply(Opcode::kFma, formula.apply(Opcode::kSigmoid, formula.number(0.3F)), formula.number(2),
                Formula::kResult);
  trial.layer(op::Elementwise{}, {trial.input({5, 3})});
  trial.output(trial.express(formula));

  // Here the constant is the zero of the outputs that have no tap.
  Formula epilogue;
  epilogue.apply(Opcode::kFma, epilogue.apply(Opcode::kSigmoid, Formula::kResult), epilogue.number(2),
                 epilogue.number(3));
  const op::ConvTranspose sparse{{}, {3, 3}, {1, 1}, {0, 0, 0, 0}};
  trial.layer(sparse, {trial.input({1, 2, 3, 4}), trial.weights({2, 3, 2, 2})});
  trial.output(trial.express(epilogue));
  CHECK(check_on_gpu(trial) == "");
}

TEST_CASE("layers without a shader take turns with those that have one") {
  Trial trial(0);
  const ValueId early = conv(trial, trial.input({1, 3, 9, 11}), 6, Sliding::square(3));
  ValueId x = early;
  for (int round = 0; round < 2; ++round) {
    x = trial.layer(op::CumSum{}, {x, trial.list({3})});
    x = binary(trial, Opcode::kAdd, conv(trial, x, 6, Sliding::square(1)), early);
  }
  trial.output(x);
  trial.output(early);
  for (const Precision precision : {Precision::kFp32, Precision::kFp16})
    CHECK(check_on_gpu(trial, precision).find("reference") != std::string::npos);
}

TEST_CASE("the emulated multiply-add, division and square root, on a million operands of every kind") {
  for (const Numbers numbers : {Numbers::kPlain, Numbers::kTiny, Numbers::kExtreme}) {
    if (numbers != Numbers::kPlain && flushes_subnormals()) continue;
    Trial trial(0, numbers);
    const Shape shape{1 << 20};
    const ValueId a = trial.input(shape), b = trial.input(shape), c = trial.input(shape);
    const ValueId product = binary(trial, Opcode::kMultiply, a, b);
    for (const Opcode opcode : {Opcode::kFma, Opcode::kDivide, Opcode::kSqrt}) {
      // The rounded product cancels all but the exact one's last digits.
      for (const ValueId addend : {c, product}) {
        Formula formula;
        formula.apply(opcode, Formula::kResult, formula.tensor(b),
                      formula.apply(Opcode::kNegate, formula.tensor(addend)));
        trial.layer(op::Elementwise{}, {a});
        trial.output(trial.express(formula));
        if (opcode != Opcode::kFma) break;
      }
    }
    CHECK(check_on_gpu(trial) == "");
  }
}

}  // namespace
}  // namespace samebit::test
