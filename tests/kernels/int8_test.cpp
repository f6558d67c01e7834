// int8 layers, and the layers that make, move and read their bytes.

#include "runtime/primitives/int8.hpp"

#include <doctest/doctest.h>

#include "kernels/int8.hpp"
#include "runtime/cpu/isa.hpp"
#include "tests/trials/int8.hpp"
#include "tests/trials/listed.hpp"
#include "tests/trials/runners.hpp"

namespace samebit::test {
namespace {

/// A session takes only the fastest form of the int8 kernel. This runs the others too.
void check_every_form(const Trial& trial) {
  if (runners()[0].options.device != "cpu") return;
  const std::vector<Tensor> expected = reference_outputs(Internals::make_model(trial.graph), trial.inputs);
  for (const Isa isa : kernel_isas()) {
    for (const kernels::Int8Form* form : int8_forms(isa)) {
      const std::string fault =
          difference(run_on(with_int8(kernels_for(isa), *form), trial).outputs, expected);
      if (!fault.empty()) FAIL_CHECK(text(form->name, ": ", fault, trial.describe()));
    }
  }
}

void check_int8_trials(int count, const std::function<void(Trial&)>& build) {
  check_trials(count, [&](Trial& trial) {
    build(trial);
    check_every_form(trial);
  });
}

ValueId byte_images(Trial& trial, int64_t channels) {
  Random& random = trial.random;
  Shape shape{random.among({1, 1, 2}), channels};
  if (!random.one_in(6)) shape.push_back(random.extent(9));
  shape.push_back(random.extent(shape[0] == 1 ? 30 : 12));
  const DataType type = any_byte_type(random);
  return random.one_in(2) ? trial.input(any_bytes(random, shape, type)) : strided_input(trial, shape, type);
}

void end_in_any_type(Trial& trial, ValueId y, int channel_axis = 1) {
  y = with_epilogue(trial, y, channel_axis, 3);
  strided_output(trial,
                 trial.random.one_in(3) ? y : quantized(trial, channel_axis, any_byte_type(trial.random)));
}

/// `channels(random)` gives the groups, then the inputs and the outputs of each.
void check_int8_convolutions(int count, decltype(&int8_conv) add, Ints (*channels)(Random&)) {
  check_int8_trials(count, [=](Trial& trial) {
    const Ints counts = channels(trial.random);
    const ValueId x = byte_images(trial, counts[0] * counts[1]);
    const Sliding window = Sliding::random(trial.random, trial.shape(x).rank() - 2);
    end_in_any_type(trial, add(trial, x, counts[0] * counts[2], window, counts[0]));
  });
}

TEST_CASE("int8 dense convolution") {
  check_int8_convolutions(40, int8_conv, [](Random& random) {
    return Ints{1, random.extent(9), random.extent(70)};
  });
}

TEST_CASE("int8 grouped convolution") {
  check_int8_convolutions(20, int8_conv, [](Random& random) {
    return Ints{random.between(2, 3), random.between(2, 9), random.extent(20)};
  });
}

TEST_CASE("int8 depthwise convolution") {
  check_int8_convolutions(30, int8_conv, [](Random& random) {
    return Ints{random.extent(35), 1, random.among({1, 1, 2})};
  });
}

TEST_CASE("int8 transposed convolution") {
  check_int8_convolutions(30, int8_conv_transpose, [](Random& random) {
    return Ints{random.among({1, 1, 2}), random.extent(9), random.extent(9)};
  });
}

TEST_CASE("int8 in the square windows of real networks") {
  check_int8_trials(60, [](Trial& trial) {
    Random& random = trial.random;
    const bool depthwise = random.one_in(2);
    const int64_t depth = random.among({3, 8, 16, 24, 33, 48});
    const ValueId x = trial.input(
        any_bytes(random, {1, depth, random.extent(10), random.extent(30)}, any_byte_type(random)));
    const int64_t taps = depthwise ? random.among({3, 3, 5}) : random.among({1, 1, 3});
    const Sliding window = Sliding::square(taps, random.among({1, 1, 2}), random.among({1, 1, 2}));
    end_in_any_type(
        trial, int8_conv(trial, x, depthwise ? depth : random.extent(70), window, depthwise ? depth : 1));
  });
}

TEST_CASE("int8 3x3 convolution of enough channels and pixels for Winograd") {
  check_int8_trials(20, [](Trial& trial) {
    Random& random = trial.random;
    const Shape shape{random.among({1, 1, 2}), random.between(16, 35), random.between(6, 17),
                      random.between(7, 24)};
    const DataType type = any_byte_type(random);
    const ValueId x =
        random.one_in(2) ? trial.input(any_bytes(random, shape, type)) : strided_input(trial, shape, type);
    const Sliding window{
        {3, 3}, {1, 1}, {random.among({1, 1, 2}), random.among({1, 1, 3})}, random.list(4, 1, 3)};
    end_in_any_type(trial, int8_conv(trial, x, random.extent(shape.count() > 6000 ? 9 : 70), window));
  });
}

TEST_CASE("int8 sums are exact on either side of each limit of the faster kernels") {
  // With weights of 127 and inputs of 255, these depths take a sum just short of 2^22 and 2^25, and just
  // past.
  for (const int64_t depth : {14, 15, 115, 116}) {
    Trial trial(depth);
    const Tensor input = Tensor::zeros(DataType::kUint8, {1, depth, 8, 8});
    const Tensor weights = Tensor::zeros(DataType::kInt8, {2, depth, 3, 3});
    std::fill_n(input.as<uint8_t>(), input.count(), 255);
    std::fill_n(std::fill_n(weights.as<int8_t>(), 9 * depth, 127), 9 * depth, -127);
    const std::vector<ValueId> reads{trial.input(input), trial.constant(weights), kAbsent,
                                     trial.constant(Tensor::scalar(1.0F))};
    trial.output(trial.layer(op::Conv{{}, {1, 1}, {1, 1}, {1, 1, 1, 1}}, reads, Precision::kInt8));
    CHECK_FALSE(check_runners(trial).used_reference);
    check_every_form(trial);
  }
}

TEST_CASE("int8 transposed convolution whose taps tile the output") {
  check_int8_trials(10, [](Trial& trial) {
    const ValueId x = byte_images(trial, trial.random.extent(12));
    const int64_t rank = trial.shape(x).rank() - 2;
    const Ints taps = trial.random.list(rank, 1, 3);
    end_in_any_type(trial, int8_conv_transpose(trial, x, trial.random.extent(20),
                                               {taps, taps, Ints(rank, 1), Ints(2 * rank)}));
  });
}

TEST_CASE("int8 matrix product") {
  check_int8_trials(30, [](Trial& trial) {
    Random& random = trial.random;
    Shape shape(random.list(random.between(0, 2), 1, 3));
    const int64_t depth = random.extent(40);
    shape.push_back(random.one_in(6) ? 310 : random.extent(35));
    shape.push_back(depth);
    const ValueId x = strided_input(trial, shape, any_byte_type(random));
    end_in_any_type(trial, int8_product(trial, op::MatMul{}, x, {depth, random.extent(70)}),
                    shape.rank() - 1);
  });
}

TEST_CASE("the longest int8 dot product of the largest numbers is exact") {
  const auto filled = [](const Shape& shape, DataType type, int number) {
    const Tensor bytes = Tensor::zeros(type, shape);
    std::memset(bytes.data, number, bytes.bytes());
    return bytes;
  };
  using enum DataType;
  for (const DataType type : {kUint8, kInt8}) {
    const int lowest = type == kInt8 ? -128 : 0, highest = lowest + 255;
    for (const auto& [weight, weight_zero] : {std::pair(lowest, highest),
                                              {highest, lowest},
                                              {lowest + 128, lowest + 128},
                                              {lowest, lowest + 128}}) {
      Trial trial(0);
      const std::vector<ValueId> reads{trial.input(filled({2, kMostInt8Terms}, type, lowest)),
                                       trial.constant(filled({kMostInt8Terms, 1}, type, weight)),
                                       kAbsent,
                                       trial.constant(Tensor::scalar(1.0F)),
                                       trial.constant(filled({}, type, highest)),
                                       trial.constant(filled({}, type, weight_zero))};
      trial.output(trial.layer(op::MatMul{}, reads, Precision::kInt8));
      const Tensor sums = reference_outputs(Internals::make_model(trial.graph), trial.inputs)[0];
      CHECK(*sums.as<float>() == static_cast<float>(kMostInt8Terms * -255 * (weight - weight_zero)));
      CHECK_FALSE(check_runners(trial).used_reference);
      check_every_form(trial);
    }
  }
}

TEST_CASE("an int8 dot product that could overflow is refused") {
  Trial trial(0);
  const ValueId x = trial.input({1, kMostInt8Terms + 1}, DataType::kUint8);
  CHECK_THROWS_WITH(int8_product(trial, op::MatMul{}, x, {kMostInt8Terms + 1, 1}),
                    doctest::Contains("could overflow int32"));
}

TEST_CASE("float layers round their results to bytes") {
  check_trials(50, [](Trial& trial) {
    Random& random = trial.random;
    const int64_t depth = random.extent(34);
    const ValueId x = strided_input(trial, {1, depth, random.extent(8), random.extent(30)});
    const int64_t kind = random.between(0, 4);
    const Sliding window = Sliding::square(random.among({1, 3, 3, 5}), random.among({1, 1, 2}));
    const ValueId y = kind == 0   ? trial.layer(op::Elementwise{}, {x})
                      : kind == 1 ? conv_transpose(trial, x, random.extent(9), window)
                      : kind == 2 ? conv(trial, x, depth, window, depth)
                                  : conv(trial, x, random.extent(34), window);
    with_epilogue(trial, y, 1, 2);
    strided_output(trial, quantized(trial, 1, any_byte_type(random)));
  });
}

TEST_CASE("bytes go through tables, sums, pools, resizes and copies") {
  check_trials(80, [](Trial& trial) {
    Random& random = trial.random;
    const ValueId x = byte_images(trial, random.extent(70));
    const Shape shape = trial.shape(x);
    const auto sum = [&] {
      Formula formula(trial.type(x));
      const DataType type = any_byte_type(random);
      const int own = dequantized(random, formula, Formula::kResult);
      const int other = dequantized(random, formula, formula.tensor(strided_input(trial, shape, type), type));
      formula.apply(Opcode::kAdd, own, other);
      trial.layer(op::Elementwise{}, {x});
      const ValueId y = trial.express(formula);
      return random.one_in(4) ? y : quantized(trial, 1, any_byte_type(random));
    };
    const auto largest = [&] {
      const Sliding window = Sliding::random(random, shape.rank() - 2);
      return trial.layer(
          op::Pool{{}, op::PoolKind::Max, window.kernel, window.strides, window.dilations, window.pads}, {x});
    };
    const auto nearest = [&] {
      Ints sizes(shape.begin(), shape.end());
      for (int axis = 2; axis < shape.rank(); ++axis) sizes[axis] = random.extent(20);
      return trial.layer(op::Resize{{}, op::Interpolation::Nearest},
                         {x, kAbsent, kAbsent, trial.list(sizes)});
    };
    const std::function<ValueId()> kinds[] = {sum,
                                              sum,
                                              largest,
                                              nearest,
                                              [&] { return byte_function(trial, x); },
                                              [&] { return any_pad(trial, x); },
                                              [&] { return any_gather(trial, x); },
                                              [&] {
                                                return trial.layer(op::ArgMax{{}, 1}, {x});
                                              }};
    strided_output(trial, kinds[random.between(0, std::ssize(kinds) - 1)]());
  });
}

TEST_CASE("a network of int8 layers, large enough for bands and threads") {
  check_int8_trials(4, [](Trial& trial) {
    Random& random = trial.random;
    const DataType type = any_byte_type(random);
    conv(trial, trial.input({1, 3, 70, 52}), 16, Sliding::square(3));
    int8_conv(trial, quantized(trial, 1, type), 32, Sliding::square(1));
    const ValueId wide = byte_function(trial, quantized(trial, 1, type));
    int8_conv(trial, wide, 32, Sliding::square(3, random.among({1, 2})), 32);
    trial.output(int8_conv(trial, quantized(trial, 1, type), 5, Sliding::square(3)));
  });
}

}  // namespace
}  // namespace samebit::test
