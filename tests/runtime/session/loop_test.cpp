// The Loop primitive, and runs that are cancelled.

#include <atomic>
#include <thread>

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

/// Its first input is the number of rounds.
Trial recurrent_trial(int64_t rounds, int64_t last) {
  Trial trial(0);
  const ValueId count = trial.input(Tensor::scalar(rounds));
  for (const ValueId output : recurrence(trial, trial.input({3, 8}), count, last)) trial.output(output);
  return trial;
}

/// The same with one layer for each round.
Trial unrolled_trial(const Trial& looped, int64_t rounds) {
  Trial trial(0);
  ValueId state = trial.input(looped.inputs[1]);
  const ValueId factor = trial.input(looped.inputs[2]);
  Formula curve;
  curve.apply(Opcode::kTanh, Formula::kResult);
  std::vector<ValueId> states;
  while (std::ssize(states) < rounds) {
    trial.layer(op::MatMul{}, {state, factor});
    state = states.emplace_back(trial.express(curve));
  }
  trial.output(state);
  trial.output(concat(trial, states, 0));
  return trial;
}

TEST_CASE("a loop gives the bits of its rounds written out, until its count or its condition ends it") {
  for (const int64_t most : {1, 3, 20}) {
    const Trial looped = recurrent_trial(most, 5);
    const Trial unrolled = unrolled_trial(looped, std::min<int64_t>(most, 6));
    CHECK(difference(reference_outputs(Internals::make_model(looped.graph), looped.inputs),
                     reference_outputs(Internals::make_model(unrolled.graph), unrolled.inputs)) == "");
    check_runners(looped);
  }
}

TEST_CASE("a loop whose lists do not fit its body's is refused") {
  const auto refuses = [](void (*damage)(Layer&)) {
    Graph graph = recurrent_trial(1, 1).graph;
    damage(graph.layers.back());
    const Result<std::vector<Fact>> facts = capture([&] { return infer_graph(graph); });
    return !facts && facts.error().code == ErrorCode::kInvalidModel;
  };
  CHECK_FALSE(refuses([](Layer&) {}));
  CHECK(refuses([](Layer& loop) { loop.body = nullptr; }));
  CHECK(refuses([](Layer& loop) { loop.inputs.pop_back(); }));
  CHECK(refuses([](Layer& loop) { loop.outputs.pop_back(); }));
  CHECK(refuses([](Layer& loop) { loop.as<op::Loop>()->carried = 3; }));
  CHECK(refuses([](Layer& loop) { std::swap(loop.inputs[0], loop.inputs[1]); }));
}

TEST_CASE("another thread cancels a run, and the session then serves again") {
  // Only a loop that is not cancelled meets the limit on its rounds.
  const Trial endless = recurrent_trial(INT64_MAX, INT64_MAX);
  std::vector<Tensor> brief = endless.inputs;
  brief[0] = Tensor::scalar(int64_t{2});
  const Model model = Internals::make_model(endless.graph);
  Session session = session_of(model, runners().back().options);

  std::atomic<bool> has_started = false;
  std::thread other([&] {
    while (!has_started) std::this_thread::yield();
    session.set_cancelled(true);
  });
  has_started = true;
  // The other thread may be late by any number of runs.
  ErrorCode code = ErrorCode::kLimit;
  while (code == ErrorCode::kLimit) code = session.run(views_of(endless.inputs)).error().code;
  other.join();
  CHECK(code == ErrorCode::kCancelled);

  CHECK(session.run(views_of(brief)).error().code == ErrorCode::kCancelled);
  session.set_cancelled(false);
  CHECK(difference(run(session, brief), reference_outputs(model, brief)) == "");
}

}  // namespace
}  // namespace samebit::test
