// Convolutions and matrix products.

#include <limits>

#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

/// A batch of small images, or seldom of lines.
ValueId images(Trial& trial, int64_t channels) {
  Random& random = trial.random;
  Shape shape{random.among({1, 1, 2, 3}), channels};
  if (!random.one_in(6)) shape.push_back(random.extent(11));
  shape.push_back(random.extent(shape[0] == 1 ? 35 : 12));
  return strided_input(trial, shape);
}

Sliding window_over(Trial& trial, ValueId x) {
  return Sliding::random(trial.random, trial.shape(x).rank() - 2);
}

void finish(Trial& trial, ValueId y) { strided_output(trial, with_epilogue(trial, y, 1)); }

/// `channels(random)` gives the groups, then the inputs and the outputs of each.
void check_convolutions(int count, decltype(&conv) add, Ints (*channels)(Random&)) {
  check_trials(count, [=](Trial& trial) {
    const Ints counts = channels(trial.random);
    const ValueId x = images(trial, counts[0] * counts[1]);
    finish(trial, add(trial, x, counts[0] * counts[2], window_over(trial, x), counts[0]));
  });
}

ValueId product(Trial& trial, bool constant_left, bool constant_right) {
  Random& random = trial.random;
  const Shape batch(random.list(random.between(0, 2), 1, 3));
  const int64_t depth = random.extent(24);
  const auto matrices = [&](bool constant, int64_t rows, int64_t columns) {
    Shape shape = constant && random.one_in(2) ? Shape{} : broadcastable(random, batch);
    shape.push_back(rows);
    shape.push_back(columns);
    return constant ? trial.weights(shape) : strided_input(trial, shape);
  };
  const ValueId left = matrices(constant_left, random.extent(35), depth);
  const ValueId y = trial.layer(op::MatMul{}, {left, matrices(constant_right, depth, random.extent(70))});
  return with_epilogue(trial, y, trial.shape(y).rank() - random.among({1, 1, 2}));
}

TEST_CASE("dense convolution") {
  check_convolutions(100, conv, [](Random& random) { return Ints{1, random.extent(5), random.extent(70)}; });
}

TEST_CASE("pointwise convolution after a ReLU, with few zeros or many") {
  check_trials(8, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t depth = random.between(48, 75);
    const Tensor bias = Tensor::zeros(DataType::kFloat32, {depth});
    std::fill_n(bias.as<float>(), depth, random.among({2.0F, 0.0F, -0.5F, -0.5F}));
    const op::Conv pointwise{{}, {1, 1}, {1, 1}, {0, 0, 0, 0}};
    const ValueId input = trial.input({1, 2, 4, random.between(12, 14)});
    trial.layer(pointwise, {input, trial.weights({depth, 2, 1, 1}), trial.constant(bias)});
    finish(trial, conv(trial, rectified(trial), random.between(41, 110), Sliding::square(1)));
  });
}

TEST_CASE("dot products of several blocks") {
  check_trials(12, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = strided_input(trial, {1, random.between(15, 50), random.extent(4), random.extent(15)});
    finish(trial, conv(trial, x, random.extent(35), Sliding::square(random.among({1, 3}))));
  });
}

TEST_CASE("grouped convolution") {
  check_convolutions(50, conv, [](Random& random) {
    return Ints{random.between(2, 3), random.between(2, 4), random.extent(20)};
  });
}

TEST_CASE("depthwise convolution, with multipliers") {
  check_convolutions(150, conv, [](Random& random) {
    return Ints{random.extent(35), 1, random.among({1, 1, 1, 2, 3})};
  });
}

TEST_CASE("depthwise convolution of wide images whose channels fill half a vector") {
  check_trials(40, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t channels = random.among({2, 4, 8});
    const int64_t dilation = random.among({1, 1, 2});
    const ValueId input = trial.input({1, 2, random.extent(5), random.between(52, 70) * dilation});
    const ValueId x = conv(trial, input, channels, Sliding::square(1));
    const ValueId y = conv(trial, x, channels, Sliding::square(random.among({3, 5}), 1, dilation), channels);
    trial.output(with_epilogue(trial, y, 1, 3, trial.shape(y) == trial.shape(x) ? x : kAbsent));
  });
}

TEST_CASE("transposed convolution") {
  check_convolutions(70, conv_transpose, [](Random& random) {
    return Ints{random.among({1, 1, 2, 3}), random.extent(3), random.extent(9)};
  });
}

TEST_CASE("transposed convolution with a stride beyond its kernel, so that some outputs have no tap") {
  Trial trial(0);
  const op::ConvTranspose sparse{{}, {3, 3}, {1, 1}, {0, 0, 0, 0}};
  trial.output(trial.layer(sparse, {trial.input({1, 2, 3, 4}), trial.weights({2, 3, 2, 2})}));
  CHECK_FALSE(check_runners(trial).used_reference);
}

TEST_CASE("transposed convolution whose taps tile the output") {
  check_trials(30, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = images(trial, random.extent(6));
    const int64_t rank = trial.shape(x).rank() - 2;
    const Ints taps = random.list(rank, 1, 3);
    finish(trial, conv_transpose(trial, x, random.extent(20), {taps, taps, Ints(rank, 1), Ints(2 * rank)}));
  });
}

TEST_CASE("the square windows of real networks") {
  check_trials(60, [](Trial& trial) {
    Random& random = trial.random;
    const bool depthwise = random.one_in(2);
    const int64_t depth = depthwise ? random.extent(40) : random.among({1, 3, 3, 4, 16, 17});
    const ValueId x = strided_input(trial, {1, depth, random.extent(12), random.extent(34)});
    const int64_t taps = depthwise ? random.among({3, 5, 7}) : 3;
    const int64_t stride = random.between(1, 2);
    const Sliding window = Sliding::square(taps, stride, random.among({1, 1, 1, 2}));
    finish(trial, conv(trial, x, depthwise ? depth : random.extent(34), window, depthwise ? depth : 1));
  });
}

TEST_CASE("3x3 convolution, directly and by Winograd, over several groups of tiles") {
  check_trials(60, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = strided_input(
        trial, {random.among({1, 1, 2}), random.extent(18), random.extent(21), random.extent(34)});
    const Sliding window{
        {3, 3}, {1, 1}, {random.among({1, 1, 2, 3}), random.among({1, 1, 2, 4})}, random.list(4, 2, 4)};
    const int64_t channels = random.extent(trial.shape(x).count() > 3000 ? 9 : 70);
    finish(trial, conv(trial, x, channels, random.one_in(2) ? Sliding::square(3) : window));
  });
}

TEST_CASE("convolution to a few channels of wide images") {
  check_trials(50, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = strided_input(trial, {1, random.extent(18), random.extent(20), random.between(16, 50)});
    Sliding window = window_over(trial, x);
    const bool transposed = random.one_in(3);
    if (!transposed) window.strides = {1, 1};
    finish(trial, (transposed ? conv_transpose : conv)(trial, x, random.between(1, 4), window, 1));
  });
}

TEST_CASE("pointwise convolution") {
  check_trials(80, [](Trial& trial) {
    const ValueId x = images(trial, trial.random.extent(20));
    const int64_t rank = trial.shape(x).rank() - 2;
    const Ints ones(rank, 1);
    finish(trial, conv(trial, x, trial.random.extent(70), {ones, ones, ones, Ints(2 * rank)}));
  });
}

TEST_CASE("every tail of channels and of pixels") {
  // Two panels of the widest kernel and one channel; two tiles and one pixel.
  for (int64_t channels = 1; channels <= 129; ++channels) {
    Trial trial(channels);
    const int64_t width = (channels - 1) % 17 + 1;
    const ValueId y = conv(trial, trial.input({1, 2, 1, width}), channels, Sliding::square(1));
    trial.output(y);
    trial.output(conv(trial, y, channels, Sliding::square(3), channels));
    CHECK_FALSE(check_runners(trial).used_reference);
  }
}

TEST_CASE("convolutions whose weights outweigh their inputs, or that work in blocks of pixels") {
  check_trials(8, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x =
        strided_input(trial, random.one_in(2) ? Shape{1, 300, 1, random.extent(9)} : Shape{1, 70, 7, 29});
    finish(trial, conv(trial, x, random.between(65, 200), Sliding::square(1)));
  });
}

TEST_CASE("a weight that is not finite reaches the outputs through the padding too") {
  for (const int64_t groups : {1, 4}) {
    Trial trial(groups);
    const Tensor weights = trial.random.tensor({4, 4 / groups, 3, 3}, Numbers::kPlain);
    weights.as<float>()[0] = std::numeric_limits<float>::infinity();
    const std::vector<ValueId> reads{trial.input({1, 4, 5, 19}), trial.constant(weights)};
    trial.output(trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}, {}, groups}, reads));
    trial.output(trial.layer(op::ConvTranspose{{}, {2, 2}, {1, 1}, {1, 1, 1, 1}, {}, groups}, reads));
    check_runners(trial);
  }
}

TEST_CASE("matrix product with constant weights") {
  check_trials(80, [](Trial& trial) {
    const bool left = trial.random.one_in(3);
    strided_output(trial, product(trial, left, !left));
  });
}

TEST_CASE("matrix product of run-time operands") {
  check_trials(100, [](Trial& trial) { strided_output(trial, product(trial, false, false)); });
}

}  // namespace
}  // namespace samebit::test
