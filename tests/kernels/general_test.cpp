// The general kernels: other types than float32, weights that come at run time, volumes, and sampling.

#include "tests/trials/int8.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

using enum DataType;

void check_on_cpu_kernels(int count, const std::function<void(Trial&)>& build) {
  check_trials(count, build, 0.7, false);
}

/// Small numbers, so that some are equal, 0 or -1; or any bits.
ValueId whole_numbers(Trial& trial, const Shape& shape, DataType type) {
  if (type == kFloat32 || trial.random.one_in(2)) return strided_input(trial, shape, type);
  Formula formula;
  formula.cast(Formula::kResult, type);
  trial.layer(op::Elementwise{}, {trial.input(trial.random.tensor(shape, Numbers::kWhole))});
  return trial.express(formula);
}

TEST_CASE("expressions on integers, with comparisons and casts") {
  check_on_cpu_kernels(80, [](Trial& trial) {
    using enum Opcode;
    Random& random = trial.random;
    const Shape shape = random.one_in(6) ? Shape{2, random.between(1000, 2100)} : random.shape(3, 700);
    const DataType type = random.among({kUint8, kInt32, kInt64});
    Formula formula(type);
    const auto operand = [&] {
      const Shape own = random.one_in(3) ? broadcastable(random, shape) : shape;
      return formula.tensor(whole_numbers(trial, own, type), type);
    };
    const int b = operand(), c = operand();
    const Opcode opcode =
        random.among({kAdd, kSubtract, kMultiply, kDivide, kMod, kFmod, kMin, kMax, kAnd, kOr, kXor});
    int x = formula.apply(opcode, Formula::kResult, b);
    if (random.one_in(2)) {
      x = formula.apply(random.among({kEqual, kLess, kLessEqual}), x, c);
      if (random.one_in(2)) x = formula.apply(kNot, x);
      if (random.one_in(2)) x = formula.apply(kSelect, x, b, c);
    }
    if (random.one_in(2)) x = formula.cast(x, random.among({kBool, kUint8, kInt32, kInt64, kFloat32}));
    if (formula.expression[x].type == kFloat32) formula.apply(kSigmoid, x);
    trial.layer(op::Elementwise{}, {whole_numbers(trial, shape, type)});
    strided_output(trial, trial.express(formula));
  });
}

TEST_CASE("floats to other types, and back") {
  check_on_cpu_kernels(30, [](Trial& trial) {
    Random& random = trial.random;
    Formula formula;
    const int factor = formula.number(random.among({1.0F, 200.0F, 2e9F, 9e18F}));
    const int x = formula.cast(formula.apply(Opcode::kMultiply, Formula::kResult, factor),
                               random.among({kBool, kUint8, kInt32, kInt64, kFloat16}));
    if (random.one_in(2)) formula.cast(x, kFloat32);
    trial.layer(op::Elementwise{}, {strided_input(trial, random.shape(3, 2500))});
    strided_output(trial, trial.express(formula));
  });
}

TEST_CASE("products of integer matrices") {
  check_on_cpu_kernels(15, [](Trial& trial) {
    Random& random = trial.random;
    const DataType type = random.among({kInt32, kInt64});
    const int64_t depth = random.extent(9);
    const ValueId left = strided_input(trial, {random.between(1, 2), random.extent(5), depth}, type);
    const ValueId right = strided_input(trial, {depth, random.extent(140)}, type);
    strided_output(trial, trial.layer(op::MatMul{}, {left, right}));
  });
}

/// Ends a convolution with an epilogue, which may round to bytes.
void finish_conv(Trial& trial, ValueId y) {
  y = with_epilogue(trial, y, 1, 2);
  strided_output(trial, trial.random.one_in(4) ? quantized(trial, 1, any_byte_type(trial.random)) : y);
}

ValueId volume(Trial& trial, int64_t channels) {
  Random& random = trial.random;
  return strided_input(trial, {random.among({1, 1, 2}), channels, random.between(2, 5), random.between(2, 5),
                               random.extent(9)});
}

/// Of three axes, and small enough for `volume`.
Sliding volume_window(Random& random) {
  return {random.list(3, 1, 3), random.list(3, 1, 2), {1, random.among({1, 1, 2}), 1}, random.list(6, 0, 1)};
}

TEST_CASE("convolutions of volumes") {
  check_on_cpu_kernels(30, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t groups = random.among({1, 1, 2});
    const ValueId x = volume(trial, groups * random.extent(3));
    const auto add = random.one_in(3) ? conv_transpose : conv;
    const int64_t channels = groups * random.extent(18);
    const ValueId y = add(trial, x, channels, volume_window(random), groups);
    finish_conv(trial, y);
  });
}

TEST_CASE("convolutions with weights that come at run time") {
  check_on_cpu_kernels(40, [](Trial& trial) {
    Random& random = trial.random;
    const bool is_depthwise = random.one_in(4), is_transposed = random.one_in(4);
    const int64_t groups = is_depthwise ? random.extent(20) : random.among({1, 1, 2});
    const int64_t depth = is_depthwise ? 1 : random.extent(4), width = is_depthwise ? 1 : random.extent(20);
    const ValueId x =
        strided_input(trial, {random.among({1, 1, 2}), groups * depth, random.extent(8), random.extent(12)});
    const Sliding window = random.one_in(3) ? Sliding::square(1) : Sliding::random(random, 2);
    const Shape filters{groups * (is_transposed ? depth : width), is_transposed ? width : depth,
                        window.kernel[0], window.kernel[1]};
    const ValueId weights = strided_input(trial, filters);
    const ValueId bias = random.one_in(2) ? kAbsent : trial.input({groups * width});
    const Primitive primitive =
        is_transposed
            ? Primitive(op::ConvTranspose{{}, window.strides, window.dilations, window.pads, {}, groups})
            : Primitive(op::Conv{{}, window.strides, window.dilations, window.pads, {}, groups});
    finish_conv(trial, trial.layer(primitive, {x, weights, bias}));
  });
}

TEST_CASE("pools of volumes") {
  check_on_cpu_kernels(25, [](Trial& trial) {
    const ValueId x = volume(trial, trial.random.extent(20));
    strided_output(trial, pool(trial, x, volume_window(trial.random)));
  });
}

TEST_CASE("resizes along any axes, cubic and antialiased too") {
  check_on_cpu_kernels(30, [](Trial& trial) {
    Random& random = trial.random;
    const Shape shape = random.shape(random.between(1, 5), 600);
    Ints sizes(shape.begin(), shape.end());
    for (int64_t& size : sizes) size = random.one_in(2) ? size : random.between(1, 2 * size);
    op::Resize primitive{{}, random.any<op::Interpolation>()};
    primitive.antialias = random.one_in(2);
    primitive.exclude_outside = random.one_in(3);
    const ValueId x = strided_input(trial, shape);
    strided_output(trial, trial.layer(primitive, {x, kAbsent, kAbsent, trial.list(sizes)}));
  });
}

TEST_CASE("pads that repeat the tensor") {
  check_on_cpu_kernels(30, [](Trial& trial) {
    Random& random = trial.random;
    const Shape shape = random.shape(random.between(1, 4), 600);
    Ints pads(size_t{2} * shape.rank());
    for (size_t i = 0; i < pads.size(); ++i)
      pads[i] = random.between(0, std::min<int64_t>(shape[static_cast<int>(i) % shape.rank()] - 1, 3));
    const ValueId x = strided_input(trial, shape, random.type());
    strided_output(trial, trial.layer(op::Pad{{}, random.any<op::PadMode>()}, {x, trial.list(pads)}));
  });
}

ValueId image_to_sample(Trial& trial, int64_t channels) {
  Random& random = trial.random;
  return strided_input(trial, {random.between(1, 2), channels, random.between(3, 7), random.between(3, 7)});
}

TEST_CASE("grid samples") {
  check_on_cpu_kernels(35, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = image_to_sample(trial, random.extent(70));
    const ValueId grid = strided_input(trial, {trial.shape(x)[0], random.extent(4), random.extent(20), 2});
    const op::GridSample primitive{
        {}, random.any<op::Interpolation>(), random.any<op::Border>(), random.one_in(2)};
    strided_output(trial, trial.layer(primitive, {x, grid}));
  });
}

TEST_CASE("aligned regions") {
  check_on_cpu_kernels(20, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = image_to_sample(trial, random.extent(35));
    const int64_t regions = random.between(1, 3);
    const ValueId boxes = trial.input(random.tensor({regions, 4}, Numbers::kPlain));
    const ValueId images = trial.input(Tensor::list(random.list(regions, 0, trial.shape(x)[0] - 1)));
    const op::RoiAlign primitive{{},
                                 random.between(1, 3),
                                 random.between(1, 3),
                                 random.among({0, 0, 2, 7}),
                                 random.among({1.0F, 4.0F}),
                                 random.one_in(2)};
    strided_output(trial, trial.layer(primitive, {x, boxes, images}));
  });
}

TEST_CASE("deformable convolutions") {
  check_on_cpu_kernels(20, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t groups = random.between(1, 2), offset_groups = random.between(1, 2);
    const ValueId x = image_to_sample(trial, 2 * random.extent(9));
    const int64_t taps = random.among({1, 3}), channels = groups * random.extent(9);
    Shape places = trial.shape(x);
    places[1] = offset_groups * taps * taps;
    const ValueId mask = random.one_in(2) ? kAbsent : strided_input(trial, places);
    places[1] *= 2;
    const ValueId offsets = strided_input(trial, places);
    const ValueId filters = trial.weights({channels, trial.shape(x)[1] / groups, taps, taps});
    const op::DeformConv primitive{{}, {1, 1}, {1, 1}, Ints(4, taps / 2), groups, offset_groups};
    finish_conv(trial, trial.layer(primitive, {x, filters, offsets, trial.weights({channels}), mask}));
  });
}

}  // namespace
}  // namespace samebit::test
