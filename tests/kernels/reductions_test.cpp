// Reduce, Softmax and ArgMax.

#include "kernels/kernels.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

ValueId tensor_to_reduce(Trial& trial) {
  return strided_input(trial, trial.random.shape(trial.random.between(1, 5), 6000));
}

/// Adds a sum or mean, a maximum or minimum, a softmax and an argmax, all along one axis.
void reduce_every_way(Trial& trial, ValueId x, int64_t axis) {
  using enum op::ReduceKind;
  Random& random = trial.random;
  for (const op::ReduceKind kind : {random.among({Sum, Mean}), random.among({Max, Min})})
    trial.output(trial.layer(op::Reduce{{}, kind, {axis}, true}, {x}));
  trial.output(trial.layer(op::Softmax{{}, axis, random.one_in(3)}, {x}));
  trial.output(trial.layer(op::ArgMax{{}, axis, true}, {x}));
}

TEST_CASE("reductions over any axes of any layout") {
  const auto build = [](Trial& trial) {
    const ValueId y = any_reduce(trial, tensor_to_reduce(trial));
    strided_output(trial, with_epilogue(trial, y, 0, 1));
  };
  check_trials(200, build, 0.6);
}

TEST_CASE("softmax along any axis of any layout") {
  check_trials(150, [](Trial& trial) {
    strided_output(trial, with_epilogue(trial, any_softmax(trial, tensor_to_reduce(trial)), 0, 1));
  });
}

TEST_CASE("argmax along any axis of any layout") {
  const auto build = [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = tensor_to_reduce(trial);
    const op::ArgMax argmax{{},
                            random.between(0, trial.shape(x).rank() - 1),
                            random.one_in(2),
                            random.one_in(10),
                            random.one_in(10)};
    strided_output(trial, trial.layer(argmax, {x}));
  };
  check_trials(150, build, 0.5);
}

TEST_CASE("every length up to four times the lanes of a sum, along rows and along columns") {
  for (int64_t length = 1; length <= 4 * kernels::kSumLanes + 1; ++length) {
    Trial trial(length, length % 3 == 0 ? Numbers::kWhole : Numbers::kPlain);
    reduce_every_way(trial, trial.input({19, length}), 1);
    reduce_every_way(trial, trial.input({length, 19}), 0);
    check_runners(trial);
  }
}

TEST_CASE("lengths on both sides of the edge of a block") {
  check_trials(30, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t axis = random.between(0, 1);
    Shape shape = Shape::filled(2, random.extent(18));
    shape[axis] = kernels::kSumBlock * random.between(1, 2);
    shape[axis] += random.among({-1, 0, 1, 17, 500});
    reduce_every_way(trial, strided_input(trial, shape), axis);
  });
}

TEST_CASE("a sum of more blocks than a block holds") {
  Trial trial(0);
  const ValueId x = trial.input({kernels::kSumBlock * kernels::kSumBlock + 1030, 2});
  trial.output(trial.layer(op::Reduce{{}, op::ReduceKind::Sum, {0}}, {x}));
  trial.output(trial.layer(op::Reduce{{}, op::ReduceKind::Mean, {}}, {x}));
  CHECK_FALSE(check_runners(trial).used_reference);
}

}  // namespace
}  // namespace samebit::test
