// Whole graphs: what the planner adds to the kernels, such as bands, rings and shared memory.

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/lowering.hpp"
#include "runtime/platform/cores.hpp"
#include "runtime/session/internals.hpp"
#include "tests/trials/listed.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

/// An earlier value that has the shape, leaving out `free_axis`.
ValueId match(Trial& trial, const std::vector<ValueId>& earlier, const Shape& shape, int64_t free_axis = -1) {
  for (const int64_t index : trial.random.permutation(std::ssize(earlier))) {
    Shape other = trial.shape(earlier[index]);
    if (free_axis >= 0 && other.rank() == shape.rank()) other[free_axis] = shape[free_axis];
    if (other == shape) return earlier[index];
  }
  return kAbsent;
}

/// One of the layers that networks for images are made of. They are cheap, so that memory decides the plan.
ValueId image_layer(Trial& trial, ValueId x, const std::vector<ValueId>& earlier) {
  Random& random = trial.random;
  Shape shape = trial.shape(x);
  const int64_t channels = random.one_in(2) && shape[1] <= 16 ? shape[1] : random.between(3, 16);
  const bool may_grow = shape.count() < 150000;
  const auto window = [&] {
    if (random.one_in(4)) return Sliding::random(random, 2);
    const int64_t stride = !may_grow && random.one_in(3) ? 2 : 1;
    return Sliding::square(3, stride, random.among({1, 1, 2}));
  };
  const auto fused = [&](ValueId y) {
    return with_epilogue(trial, y, 1, 2, match(trial, earlier, trial.shape(y)));
  };
  switch (random.between(0, 11)) {
    case 0:
    case 1: return fused(conv(trial, x, shape[1], window(), shape[1]));
    case 2: return fused(conv(trial, x, shape[1] > 4 ? 2 : channels, window()));
    case 3: return pool(trial, x, window());
    case 4:
      shape[2] = random.one_in(2) ? shape[2] * (may_grow ? 2 : 1) : shape[2] * 2 / 3 + 1;
      shape[3] = may_grow ? shape[3] * 2 : shape[3] / 2 + 1;
      return fused(resize(trial, x, shape));
    case 5:
      return fused(conv_transpose(trial, x, 3, Sliding::square(random.between(2, 4), may_grow ? 2 : 1)));
    case 6: return concat(trial, {match(trial, earlier, shape, 1), x}, 1);
    case 7: return binary(trial, Opcode::kSubtract, x, match(trial, earlier, shape));
    case 8:
      if (random.one_in(2)) return trial.layer(op::Softmax{{}, 1}, {x});
      return binary(
          trial, Opcode::kMultiply, x,
          trial.layer(op::Reduce{{}, op::ReduceKind::Mean, random.one_in(2) ? Ints{2, 3} : Ints{1}, true},
                      {x}));
    case 9: return random.among({any_slice, any_pad})(trial, x);
    default: return fused(conv(trial, x, channels, Sliding::square(1)));
  }
}

/// Any layer that takes a float tensor of any rank.
ValueId tensor_layer(Trial& trial, ValueId x, const std::vector<ValueId>& earlier) {
  Random& random = trial.random;
  const Shape shape = trial.shape(x);
  const int64_t axis = random.between(0, shape.rank() - 1);
  switch (random.between(0, 6)) {
    case 0: return transpose(trial, x, random.permutation(shape.rank()));
    case 1: return concat(trial, {x, match(trial, earlier, shape, axis)}, axis);
    case 2: return binary(trial, Opcode::kMultiply, x, match(trial, earlier, shape));
    case 3:
      if (shape.rank() < 2 || shape[shape.rank() - 1] > 100) return any_softmax(trial, x);
      return trial.layer(op::MatMul{}, {x, trial.weights({shape[shape.rank() - 1], random.between(4, 18)})});
    default: {
      const ValueId y =
          random.among({any_slice, any_reshape, any_pad, any_gather, any_reduce, any_softmax})(trial, x);
      return random.one_in(4) ? with_epilogue(trial, y, 0, 1, match(trial, earlier, trial.shape(y))) : y;
    }
  }
}

/// Mostly a chain, with some branches. Every end of one is an output, as are a few values inside.
void grow(Trial& trial, const Shape& input, int64_t layers, decltype(&image_layer) next) {
  Random& random = trial.random;
  std::vector<ValueId> values{strided_input(trial, input)};
  for (; layers > 0; --layers) {
    const bool branches = random.one_in(5);
    if (random.one_in(branches ? 2 : 10)) trial.output(values.back());
    const ValueId x = branches ? values[random.between(0, std::ssize(values) - 1)] : values.back();
    values.push_back(next(trial, x, values));
  }
  trial.output(values.back());
}

TEST_CASE("an image and its list of pixels share a loop") {
  Trial trial(1);
  const int64_t side = 96;
  const auto reshape = [&](ValueId x, const Ints& shape) {
    return trial.layer(op::Reshape{}, {x, trial.constant(Tensor::list(shape))});
  };
  const ValueId wide = trial.layer(op::MatMul{}, {trial.input({1, side * side, 4}), trial.weights({4, 64})});
  const ValueId image = reshape(transpose(trial, wide, {0, 2, 1}), {1, 64, side, side});
  const ValueId mixed =
      trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}, {}, 64}, {image, trial.weights({64, 1, 3, 3})});
  const ValueId pixels = transpose(trial, reshape(mixed, {1, 64, side * side}), {0, 2, 1});
  trial.output(trial.layer(op::MatMul{}, {pixels, trial.weights({64, 4})}));
  CHECK(check_runners(trial).arena_bytes < side * side * 64);
}

TEST_CASE("Winograd's tiles stay inside a band that ends at half their height") {
  for (const int64_t height : {28, 44}) {
    Trial trial(height);
    const ValueId x = trial.input({1, 32, height, 28});
    const ValueId skip = conv(trial, x, 32, Sliding::square(1));
    const op::Conv winograd{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}, {}, 1, op::Algorithm::Winograd};
    trial.layer(winograd, {x, trial.weights({32, 32, 3, 3})});
    Formula residual;
    residual.apply(Opcode::kAdd, Formula::kResult, residual.tensor(skip));
    const ValueId sum = trial.express(residual);
    const ValueId pooled =
        trial.layer(op::Pool{{}, op::PoolKind::Max, {2, 2}, {2, 2}, {1, 1}, {0, 0, 0, 0}}, {sum});
    const ValueId gate = trial.layer(op::Reduce{{}, op::ReduceKind::Mean, {2, 3}, true}, {pooled});
    trial.output(binary(trial, Opcode::kMultiply, skip, gate));
    CHECK_FALSE(check_runners(trial).used_reference);
  }
}

TEST_CASE("tensors of many sizes share the arena on several threads too") {
  Trial trial(1);
  ValueId x = trial.input({1, 65536});
  for (int i = 0; i < 200; ++i) x = trial.layer(op::Softmax{{}, 1}, {slice(trial, x, 1, 16, INT32_MAX)});
  trial.output(x);
  Session session = session_of(Internals::make_model(trial.graph), {2});
  run(session, trial.inputs);
  CHECK(Internals::arena_bytes(session) < 1 << 20);
}

TEST_CASE("Concats may nest deeply") {
  Trial trial(1);
  const ValueId x = trial.input({1});
  ValueId whole = x;
  for (int i = 0; i < 200; ++i) whole = concat(trial, {whole, x}, 0);
  trial.output(whole);
  CHECK_FALSE(check_runners(trial).used_reference);
}

TEST_CASE("small graphs of every kind of layer") {
  const auto build = [](Trial& trial) {
    const Shape input = trial.random.shape(trial.random.between(2, 4), 3000);
    grow(trial, input, trial.random.between(2, 9), tensor_layer);
  };
  check_trials(200, build, 0.4);
}

TEST_CASE("networks on images, which threads share in bands") {
  const auto build = [](Trial& trial) {
    Random& random = trial.random;
    const Shape input{random.among({1, 1, 1, 2, 3}), random.between(3, 12), random.between(40, 120),
                      random.between(20, 70)};
    grow(trial, input, random.between(3, 8), image_layer);
  };
  check_trials(24, build, 0.5);
}

TEST_CASE("attention keeps only some rows of its scores") {
  constexpr int64_t kTokens = 8192;
  Trial trial(0);
  const ValueId x = trial.input({1, 2, kTokens, 1});
  const ValueId scores = trial.layer(op::MatMul{}, {x, transpose(trial, x, {0, 1, 3, 2})});
  trial.output(trial.layer(op::MatMul{}, {trial.layer(op::Softmax{{}, 3}, {scores}), x}));
  // Planning alone shows it, and running it would take an emulator minutes.
  const Job job = whole_job(trial.graph);
  for (const int threads : {1, 4}) {
    for (const size_t cache_bytes : {128 << 10, 2048 << 10}) {
      WeightCache weights(job.layers.size());
      const cpu::Plan plan =
          cpu::make_plan(job, kernels_for(choose_isa(Isa::kAuto)), weights, threads, cache_bytes);
      CHECK(plan.arena_bytes + plan.ring_bytes < kTokens * kTokens * sizeof(float) / 16);
    }
  }
}

TEST_CASE("a chain whose inner tensors outgrow the cache keeps only some rows of them") {
  constexpr int64_t kWidth = 37;
  constexpr int64_t kExpanded = 40;
  const size_t inner_bytes = 2 * choose_cores(allowed_cores(), "auto", 0).level2_bytes;
  const auto rows = static_cast<int64_t>(inner_bytes / sizeof(float) / kWidth / kExpanded) | 1;
  Trial trial(0);
  const ValueId x = trial.input({1, 3, rows, kWidth});
  ValueId y = conv(trial, x, kExpanded, Sliding::square(1));
  y = conv(trial, y, kExpanded, Sliding::square(3, 2), kExpanded);
  y = resize(trial, y, trial.shape(trial.graph.layers[0].outputs[0]));
  trial.output(binary(trial, Opcode::kAdd, conv(trial, y, 3, Sliding::square(1)), x));
  CHECK(check_runners(trial).arena_bytes < inner_bytes / 2);
}

}  // namespace
}  // namespace samebit::test
