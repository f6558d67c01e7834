// The primitives that move elements, or only look at them another way.

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

ValueId any_tensor(Trial& trial) {
  const Shape shape = trial.random.shape(trial.random.between(1, 5), trial.random.one_in(10) ? 60000 : 3000);
  return strided_input(trial, shape, trial.random.type());
}

ValueId any_transpose(Trial& trial, ValueId x) {
  return transpose(trial, x, trial.random.permutation(trial.shape(x).rank()));
}

TEST_CASE("rows of slices, transposes and reshapes") {
  check_trials(200, [](Trial& trial) {
    ValueId x = any_tensor(trial);
    for (int64_t count = trial.random.between(1, 4); count > 0; --count)
      x = trial.random.among({any_slice, any_transpose, any_reshape})(trial, x);
    strided_output(trial, x);
  });
}

TEST_CASE("pads, with cropping") {
  check_trials(100, [](Trial& trial) { strided_output(trial, any_pad(trial, any_tensor(trial))); });
}

TEST_CASE("gathers") {
  const auto build = [](Trial& trial) { strided_output(trial, any_gather(trial, any_tensor(trial))); };
  check_trials(100, build, 0.3);
}

TEST_CASE("concats of computed, given, constant, repeated and empty pieces, and of other concats") {
  check_trials(150, [](Trial& trial) {
    Random& random = trial.random;
    const Shape first = random.shape(random.between(1, 4), 500);
    const DataType type = random.type();
    ValueId whole = strided_input(trial, first, type);
    for (int64_t depth = random.between(1, 3); depth > 0; --depth) {
      const int64_t axis = random.between(0, first.rank() - 1);
      std::vector<ValueId> pieces{whole};
      for (int64_t count = random.between(0, 3); count > 0; --count) {
        Shape shape = trial.shape(whole);
        shape[axis] = random.between(1, 5);
        const int64_t kind = random.between(0, 7);
        if (kind == 0) shape[axis] = 0;
        ValueId piece = kind <= 1   ? trial.constant(random.tensor(shape, trial.numbers, type))
                        : kind == 2 ? trial.constant(Tensor::zeros(type, shape))
                        : kind == 3 ? pieces.back()
                                    : strided_input(trial, shape, type);
        if (kind >= 5 && type == DataType::kFloat32) piece = binary(trial, Opcode::kMultiply, piece, piece);
        if (random.one_in(6)) trial.output(piece);
        pieces.insert(pieces.begin() + random.between(0, std::ssize(pieces)), piece);
      }
      whole = concat(trial, pieces, axis);
      if (type == DataType::kFloat32 && random.one_in(4)) whole = with_epilogue(trial, whole, 0, 1);
    }
    strided_output(trial, whole);
  });
}

TEST_CASE("empty tensors, as results and as operands") {
  Trial trial(0);
  const ValueId none = trial.input({0, 3, 6, 6});
  trial.output(conv(trial, none, 5, Sliding::square(3)));
  trial.output(pool(trial, none, Sliding::square(3)));
  trial.output(binary(trial, Opcode::kAdd, trial.input({3, 1, 1}), none));
  trial.output(concat(trial, {none, trial.input({2, 3, 6, 6}), none}, 0));
  trial.output(trial.layer(op::Pad{}, {none, trial.list({1, 0, 0, 0, 0, 0, 0, 0})}));
  trial.output(trial.layer(op::Softmax{{}, 0}, {none}));
  trial.output(trial.layer(op::Reduce{{}, op::ReduceKind::Sum, {0}}, {none}));
  trial.output(trial.layer(op::Reduce{{}, op::ReduceKind::Max, {0}}, {none}));
  trial.output(trial.layer(op::MatMul{}, {trial.input({4, 0}), trial.input({0, 5})}));
  trial.output(slice(trial, trial.input({4, 5}), 1, 3, 3));
  trial.output(trial.layer(op::Gather{}, {trial.input({4, 5}), trial.list({})}));
  check_runners(trial);
}

}  // namespace
}  // namespace samebit::test
