#include <cmath>

#include "kernels/half.hpp"
#include "tests/runtime/primitives/layers.hpp"

namespace samebit::test {
namespace {

using enum Opcode;

TEST_CASE("opcodes settle what C++ leaves open") {
  struct Case {
    Opcode opcode;
    std::vector<Tensor> inputs;
    Tensor expected;
  };
  const auto bools = [](const std::vector<bool>& elements) { return Tensor::list(elements); };
  const auto bytes = [](const std::vector<int8_t>& elements) { return Tensor::list(elements); };
  const Tensor dividends = ints({7, -7, 7, 5, INT64_MIN});
  const Tensor divisors = ints({2, 2, -2, 0, -1});
  const Tensor left = floats({0, -0.0F, kNan, 1});
  const Tensor right = floats({-0.0F, 0, 1, kNan});
  const Tensor huge = Tensor::list<uint64_t>({UINT64_MAX});
  const Tensor two = Tensor::list<uint64_t>({2});
  const std::vector<Case> cases = {
      {kDivide, {dividends, divisors}, ints({3, -3, -3, 0, INT64_MIN})},
      {kMod, {dividends, divisors}, ints({1, 1, -1, 0, 0})},
      {kFmod, {dividends, divisors}, ints({1, -1, 1, 0, 0})},
      {kDivide, {huge, two}, Tensor::list<uint64_t>({INT64_MAX})},
      {kLess, {huge, two}, bools({false})},
      {kAdd, {bytes({127}), bytes({1})}, bytes({-128})},
      {kAbs, {bytes({-128, -3})}, bytes({-128, 3})},
      {kSign, {bytes({-9, 0, 9})}, bytes({-1, 0, 1})},
      {kPow, {ints({3, 2, -1, 1, 0, 2}), ints({4, -1, -3, -5, 0, 64})}, ints({81, 0, -1, 1, 1, 0})},
      {kClamp, {ints({1, 5, 9}), ints({3}), ints({7})}, ints({3, 5, 7})},
      {kClamp, {ints({1, 9}), ints({7}), ints({3})}, ints({3, 3})},
      {kMin, {left, right}, floats({-0.0F, -0.0F, kNan, kNan})},
      {kMax, {left, right}, floats({0, 0, kNan, kNan})},
      {kEqual, {left, right}, bools({true, true, false, false})},
      {kLessEqual, {left, right}, bools({true, true, false, false})},
      {kIsNan, {left}, bools({false, false, true, false})},
      {kClamp, {floats({kNan, -0.0F, -1, 9}), floats({0}), floats({6})}, floats({kNan, -0.0F, 0, 6})},
      {kPrelu, {floats({-2, -0.0F, 2}), floats({-3})}, floats({6, -0.0F, 2})},
      {kFma, {floats({1 + 0x1p-23F}), floats({1 - 0x1p-23F}), floats({-1})}, floats({-0x1p-46F})},
      {kMod, {floats({-7, 7, -4, 1}), floats({2, -2, 2, 0})}, floats({1, -1, 0, kNan})},
      {kSign, {floats({-0.0F, -3, kNan})}, floats({0, -1, kNan})},
      {kRound, {floats({0.5, 1.5, 2.5, -0.5})}, floats({0, 2, 2, -0.0F})},
      {kHardSwish, {floats({-4, 0, 1.5, 4})}, floats({-0.0F, 0, 1.125, 4})},
      {kXor, {bools({true, false}), bools({true})}, bools({false, true})},
      {kNot, {bools({true, false})}, bools({false, true})},
      {kSelect, {bools({true, false}), ints({2, 1}, {1, 2}), ints({}, {9})}, ints({2, 2}, {1, 9, 2, 9})},
  };
  for (const Case& c : cases) {
    const std::string name = name_of(c.opcode);
    CAPTURE(name);
    CHECK(show(run(c.opcode, c.inputs)) == show(c.expected));
  }
}

TEST_CASE("casts truncate, saturate and round once") {
  const Tensor wild = floats({kNan, kInf, -kInf, 1.9F, -1.9F, 0x1p63F});
  const std::vector<std::pair<Tensor, Tensor>> cases = {
      {wild, Tensor::list<int8_t>({0, 127, -128, 1, -1, 127})},
      {wild, Tensor::list<uint16_t>({0, 65535, 0, 1, 0, 65535})},
      {wild, ints({0, INT64_MAX, INT64_MIN, 1, -1, INT64_MAX})},
      {wild, Tensor::list<uint64_t>({0, UINT64_MAX, 0, 1, 0, uint64_t{1} << 63})},
      {floats({kNan, -0.0F, 0.25}), Tensor::list<bool>({true, false, true})},
      {ints({256, 0}), Tensor::list<bool>({true, false})},
      {ints({257, -1}), Tensor::list<uint8_t>({1, 255})},
      {Tensor::list<uint64_t>({UINT64_MAX}), floats({0x1p64F})},
      {ints({(int64_t{1} << 60) + (int64_t{1} << 36) + 1}), floats({0x1.000002p60F})},
      {Tensor::list<double>({1 + 0x1p-11 + 0x1p-40}), converted(floats({1 + 0x1p-10F}), DataType::kFloat16)},
  };
  for (const auto& [from, to] : cases) CHECK(show(converted(from, to.type)) == show(to));
}

TEST_CASE("a long expression broadcasts its operands over a primitive's result") {
  const DataType type = DataType::kFloat32;
  const Layer layer = {
      .primitive = op::Transpose{{}, {1, 0}},
      .inputs = {0},
      .outputs = {2},
      .expression = {{kInput, type, 0}, {kInput, type, 1}, float_constant(1000), {kFma, type, 1, 2, 0}},
      .operands = {1}};
  const Tensor y = run_all(layer, {ramp({150, 2}), ramp({3, 1, 1})})[0];
  REQUIRE(y.shape == Shape{3, 2, 150});
  for (int i = 0; i < 900; ++i) {
    const int expected = i / 300 * 1000 + i % 150 * 2 + i / 150 % 2;
    CHECK(y.as<float>()[i] == static_cast<float>(expected));
  }
}

TEST_CASE("every float16 widens exactly, and every boundary between two rounds to even") {
  int wrong = 0;
  for (const uint16_t sign : {0x0000, 0x8000}) {
    const auto value = [&](int bits) {
      const double magnitude =
          bits < 0x400 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
      return sign == 0 ? magnitude : -magnitude;
    };
    const auto half = [&](int bits) { return static_cast<Half>(sign | bits); };
    for (int bits = 0; bits < 0x7C00; ++bits) {
      const double middle = (value(bits) + value(bits + 1)) / 2;
      wrong += to_float(half(bits)) != value(bits) || std::signbit(to_float(half(bits))) != (sign != 0);
      wrong += to_half(value(bits)) != half(bits);
      wrong += to_half(std::nextafter(middle, 0.0)) != half(bits);
      wrong += to_half(middle) != half(bits + bits % 2);
      wrong += to_half(std::nextafter(middle, 2 * middle)) != half(bits + 1);
    }
    CHECK(to_float(half(0x7C00)) == (sign == 0 ? kInf : -kInf));
    CHECK(to_half(value(1) * 1e300) == half(0x7C00));
    CHECK(to_half(value(1) * 1e-300) == half(0));
    for (int bits = 0x7C01; bits < 0x8000; ++bits)
      wrong += !std::isnan(to_float(to_half(to_float(half(bits)))));
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace samebit::test
