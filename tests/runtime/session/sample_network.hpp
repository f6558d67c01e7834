#pragma once

#include "tests/trials/runners.hpp"

namespace samebit::test {

/// Uses every kernel, with enough work for several threads. Its input is [?, 3, ?, ?].
inline Trial sample_network(Numbers numbers = Numbers::kPlain) {
  Trial trial(1);
  const ValueId x =
      trial.input(trial.random.tensor({1, 3, 48, 40}, numbers), Shape{kDynamic, 3, kDynamic, kDynamic});
  const ValueId stem = conv(trial, x, 20, Sliding::square(3, 2));
  ValueId y = conv(trial, conv(trial, stem, 20, Sliding::square(3), 20), 20, Sliding::square(1));
  y = binary(trial, Opcode::kMultiply, y,
             trial.layer(op::Reduce{{}, op::ReduceKind::Max, {1}, true}, {stem}));
  y = pool(trial, concat(trial, {y, stem}, 1), Sliding::square(3, 2));
  y = conv_transpose(trial, y, 5, Sliding::square(2, 2));
  op::Resize linear;
  linear.interpolation = op::Interpolation::Linear;
  y = trial.layer(linear, {y, kAbsent, trial.constant(Tensor::list<float>({1, 1, 1.7F, 1.7F}))});
  trial.output(stem);
  op::Conv tiled{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}};
  tiled.algorithm = op::Algorithm::Winograd;
  trial.output(trial.layer(tiled, {stem, trial.weights({7, 20, 3, 3})}));
  trial.output(conv(trial, stem, 2, Sliding::square(3)));
  trial.output(trial.layer(op::Softmax{{}, 1}, {y}));
  trial.output(trial.layer(op::ArgMax{{}, 1}, {y}));
  trial.output(trial.layer(op::MatMul{}, {y, transpose(trial, y, {0, 1, 3, 2})}));
  return trial;
}

}  // namespace samebit::test
