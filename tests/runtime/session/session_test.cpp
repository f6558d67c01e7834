// What a session promises its caller, over several runs.

#include <cfenv>
#include <thread>

#include "tests/runtime/session/sample_network.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace samebit::test {
namespace {

using Inputs = std::vector<Tensor>;

/// Runs one session of each runner over all the inputs in turn, and then over the first again.
void check_sequence(const Graph& graph, std::vector<Inputs> sequence) {
  const Model model = Internals::make_model(graph);
  sequence.push_back(sequence[0]);
  std::vector<std::vector<Tensor>> expected(sequence.size());
  for (size_t i = 0; i < sequence.size(); ++i) expected[i] = reference_outputs(model, sequence[i]);
  for (const Runner& runner : runners()) {
    Session session = session_of(model, runner.options);
    for (size_t i = 0; i < sequence.size(); ++i) {
      INFO(runner.name, ", run ", i);
      CHECK(difference(run(session, sequence[i]), expected[i]) == "");
    }
  }
}

void flush_subnormals() {
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  asm volatile("msr fpcr, %0" : : "r"(mode | 1 << 24));
#endif
}

/// Differs between the rounding modes, and with flushing.
std::vector<float> probe_float_mode() {
  const volatile float one = 1;
  const volatile float tiny = 0x1p-126F;
  return {one / 3, -one / 3, one + tiny, tiny / 2 * 4};
}

TEST_CASE("the caller's floating-point mode changes no bit, and is left as it was") {
  for (const Numbers numbers : {Numbers::kPlain, Numbers::kTiny}) {
    if (numbers == Numbers::kTiny && flushes_subnormals()) continue;
    Trial trial = sample_network(numbers);
    const ValueId x = trial.graph.inputs[0].value;
    const ValueId third = trial.constant(Tensor::list<float>({1.0F / 3}));
    trial.output(binary(trial, Opcode::kMultiply, x, binary(trial, Opcode::kMultiply, third, third)));
    const std::vector<Tensor> expected = reference_outputs(Internals::make_model(trial.graph), trial.inputs);
    for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO}) {
      // A thread of its own has OpenMP threads of its own, which start in its mode.
      std::thread([&] {
        const std::vector<float> usual = probe_float_mode();
        std::fesetround(rounding);
        if (rounding == FE_TONEAREST) flush_subnormals();
        const std::vector<float> changed = probe_float_mode();
        CHECK(changed != usual);
        const Model model = Internals::make_model(trial.graph);
        CHECK(difference(reference_outputs(model, trial.inputs), expected) == "");
        for (const Runner& runner : runners()) {
          INFO(runner.name, ", rounding mode ", rounding);
          Session session = session_of(model, runner.options);
          CHECK(difference(run(session, trial.inputs), expected) == "");
          CHECK(probe_float_mode() == changed);
        }
      }).join();
    }
  }
}

TEST_CASE("shapes may change from run to run, more often than plans are kept") {
  Trial trial = sample_network();
  std::vector<Inputs> sequence;
  for (int64_t i = 0; i < 20; ++i)
    sequence.push_back(
        {trial.random.tensor({1 + i % 2, 3, 1 + i, trial.random.extent(20)}, Numbers::kPlain)});
  check_sequence(trial.graph, sequence);
}

TEST_CASE("an image has the same bits alone and anywhere in a batch") {
  Trial trial = sample_network();
  const Model model = Internals::make_model(trial.graph);
  const Tensor batch = trial.random.tensor({3, 3, 21, 30}, Numbers::kPlain);
  const auto image_of = [](Tensor tensor, int64_t index) {
    tensor.shape[0] = 1;
    tensor.data = tensor.as<std::byte>() + index * tensor.bytes();
    return tensor;
  };
  Session session = session_of(model, {2});
  const std::vector<Tensor> together = run(session, {batch});
  for (int64_t index = 0; index < batch.shape[0]; ++index) {
    std::vector<Tensor> expected = together;
    for (Tensor& output : expected) output = image_of(output, index);
    CHECK(difference(run(session, {image_of(batch, index)}), expected) == "");
  }
}

TEST_CASE("sizes that depend on data") {
  Trial trial(0, Numbers::kWhole);
  const ValueId rows = trial.input({40, 6});
  const ValueId doubled = binary(trial, Opcode::kAdd, rows, rows);
  const ValueId found = trial.layer(op::NonZero{}, {trial.input({40})});
  const ValueId chosen = trial.layer(op::Gather{}, {doubled, trial.layer(op::Squeeze{{}, {0}}, {found})});
  const ValueId scores = trial.layer(op::MatMul{}, {chosen, trial.weights({6, 19})});
  const ValueId end = trial.input(Tensor::list<int64_t>({3}));
  trial.output(trial.layer(op::Slice{}, {scores, trial.list({0}), binary(trial, Opcode::kAdd, end, end)}));
  trial.output(trial.layer(op::ShapeOf{}, {scores}));
  trial.output(doubled);
  trial.output(found);

  std::vector<Inputs> sequence{trial.inputs};
  for (const int64_t kept : {1, 30, 0, 3}) {
    const Tensor mask =
        kept == 1 ? Tensor::zeros(DataType::kFloat32, {40}) : trial.random.tensor({40}, Numbers::kWhole);
    sequence.push_back({trial.random.tensor({40, 6}, Numbers::kPlain), mask, Tensor::list<int64_t>({kept})});
  }
  check_sequence(trial.graph, sequence);
}

TEST_CASE("a condition that is computed at run time chooses a branch") {
  Trial trial(0);
  const ValueId x = conv(trial, trial.input({1, 3, 9, 11}), 6, Sliding::square(3));
  const ValueId level = trial.input(Tensor::scalar(1.0F));
  const ValueId condition = binary(trial, Opcode::kLess, level, trial.constant(Tensor::scalar(0.0F)));
  const ValueId taken = conv(trial, trial.layer(op::Switch{{}, true}, {x, condition}), 6, Sliding::square(1));
  const ValueId other = trial.layer(op::Switch{{}, false}, {x, condition});
  const ValueId merged = trial.layer(op::Merge{}, {taken, other});
  trial.output(concat(trial, {merged, x}, 1));
  check_sequence(trial.graph, {trial.inputs, {trial.inputs[0], Tensor::scalar(-1.0F)}});
}

TEST_CASE("an output may be an input, a constant, or the same as another") {
  Trial trial(0, Numbers::kExtreme);
  const ValueId x = trial.input({3, 50});
  const ValueId fixed = trial.constant(trial.random.tensor({50}, Numbers::kExtreme));
  const ValueId sum = binary(trial, Opcode::kAdd, x, fixed);
  for (const ValueId value : {x, fixed, sum, sum, x, any_reshape(trial, sum)}) trial.output(value);
  check_runners(trial);
}

TEST_CASE("outputs may be passed back as inputs") {
  Trial trial(0);
  const ValueId a = trial.input({1, 5, 30, 30});
  const ValueId b = trial.input({1, 5, 30, 30});
  // Each output is written before the other's last value has been read.
  trial.output(trial.layer(op::Softmax{{}, 1}, {conv(trial, b, 5, Sliding::square(3))}));
  trial.output(transpose(trial, a, {0, 1, 3, 2}));
  const Model model = Internals::make_model(trial.graph);
  constexpr int kRuns = 4;
  std::vector<Tensor> expected = trial.inputs;
  for (int i = 0; i < kRuns; ++i) expected = reference_outputs(model, expected);

  std::vector<Runner> all = runners();
  all.push_back({"reference", {1, Isa::kReference}});
  for (const Runner& runner : all) {
    INFO(runner.name);
    Session session = session_of(model, runner.options);
    const std::vector<TensorView> first = views_of(trial.inputs);
    std::span<const TensorView> state = first;
    for (int i = 0; i < kRuns; ++i) state = unwrap(session.run(state));
    CHECK(difference({Tensor::borrow(state[0]), Tensor::borrow(state[1])}, expected) == "");
  }
}

TEST_CASE("a failed run names its cause and leaves the session usable") {
  Trial trial = sample_network();
  const ValueId indices = trial.input(Tensor::list<int64_t>({2, 0}));
  const ValueId chosen =
      trial.layer(op::Gather{{}, op::Indexing::Slices, 1}, {trial.graph.outputs[3].value, indices});
  trial.output(conv(trial, chosen, 9, {{3, 3}, {1, 1}, {2, 2}, {0, 1, 0, 1}}));
  const Model model = Internals::make_model(trial.graph);
  const std::vector<Tensor> expected = reference_outputs(model, trial.inputs);
  const Tensor& image = trial.inputs[0];
  const Tensor& good = trial.inputs[1];
  const std::pair<Inputs, std::string> mistakes[] = {
      {{image, Tensor::list<int64_t>({2, 5})}, "Gather \"" + trial.graph.values[chosen].name},
      {{Tensor::zeros(image.type, {1, 3, 1, 1}), good}, "is larger than the padded input"},
      {{Tensor::zeros(image.type, {1, 4, 8, 8}), good}, "expected shape [?, 3, ?, ?], given [1, 4, 8, 8]"},
      {{{image.type, {1, 3, 1 << 20, 1 << 20}, image.data}, good}, "beyond the limit memory_bytes"},
      {{good, good}, "expected type float32, given int64"},
      {{image}, "expected 2 inputs, given 1"},
  };
  for (const Runner& runner : runners()) {
    Session session = session_of(model, runner.options);
    for (const auto& mistake : mistakes) {
      const auto result = session.run(views_of(mistake.first));
      INFO(runner.name, ": ", result.error().message);
      CHECK(result.error().message.find(mistake.second) != std::string::npos);
      CHECK(difference(run(session, trial.inputs), expected) == "");
    }
  }
}

TEST_CASE("eight threads, each with a session of one model, give the same bits") {
  const Trial trial = sample_network();
  const Model model = Internals::make_model(trial.graph);
  const std::vector<Tensor> expected = reference_outputs(model, trial.inputs);
  std::vector<std::string> faults(8);
  std::vector<std::thread> threads;
  threads.reserve(faults.size());
  for (size_t i = 0; i < faults.size(); ++i) {
    threads.emplace_back([&, i] {
      Session session = session_of(model, runners()[i % runners().size()].options);
      for (int round = 0; round < 10; ++round) faults[i] += difference(run(session, trial.inputs), expected);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::string& fault : faults) CHECK(fault == "");
}

}  // namespace
}  // namespace samebit::test
