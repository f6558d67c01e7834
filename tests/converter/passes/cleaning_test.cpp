#include <doctest/doctest.h>

#include "tests/converter/passes/net.hpp"

namespace samebit::passes {
namespace {

using enum Opcode;

TEST_CASE("layers that change nothing are dropped") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 4}, Shape{kDynamic, 3, kDynamic, kDynamic});
  const ValueId shape = net.layer(op::ShapeOf(), {x});
  ValueId y = net.layer(op::Expand(), {net.layer(op::Reshape(), {x, shape}), shape});
  y = net.layer(op::Pad(), {net.slice(y, 2, 0, INT64_MAX), net.list(Integers(8, 0))});
  y = net.layer(op::Resize(), {y, kAbsent, net.constant(Tensor::list<float>({1, 1, 1, 1}))});
  y = net.concat({net.pool(net.transpose(y, {0, 1, 2, 3}), op::PoolKind::Max, {1, 1})});
  y = net.apply(kCast, {net.apply(kAdd, net.apply(kMultiply, y, 1), 0)});
  CHECK(net.after({net.relu(y)}) == "(clamp)");
  CHECK(net.after({y, x}) == "");
}

TEST_CASE("layers that only keep the shape stay") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 4});
  const ValueId scales = net.constant(Tensor::list<float>({1, 1, 1.2F, 1.2F}));
  CHECK(net.after({net.slice(x, 2, -1, INT64_MIN, -1)}) == "Slice");
  CHECK(net.after({net.layer(op::Pad(), {x, net.list({0, 0, 1, 0, 0, 0, -1, 0})})}) == "Pad");
  CHECK(net.after({net.layer(op::Resize{{}, op::Interpolation::Linear}, {x, kAbsent, scales})}) == "Resize");
  CHECK(net.after({net.apply(kSubtract, {net.number(0), x})}) == "(subtract)");
}

TEST_CASE("two dynamic extents are not taken to be equal") {
  Net net;
  const ValueId x = net.input({2, 3}, Shape{kDynamic, kDynamic});
  const ValueId other = net.input({3, 2}, Shape{kDynamic, kDynamic});
  CHECK(net.after({net.layer(op::Reshape(), {x, net.layer(op::ShapeOf(), {other})})}) == "ShapeOf Reshape");
  CHECK(net.after({net.slice(x, 1, 0, 2)}) == "Slice");
}

TEST_CASE("a round trip of casts goes only if it loses nothing") {
  Net net;
  const ValueId x = net.input({7});
  const auto through = [&](ValueId value, DataType type) {
    return net.apply(kCast, {net.apply(kCast, {value}, type)});
  };
  CHECK(net.after({through(x, DataType::kFloat64)}) == "");
  CHECK(net.after({through(x, DataType::kFloat16)}) == "(cast,cast)");
  CHECK(net.after({through(x, DataType::kInt64)}) == "(cast,cast)");

  const auto requantized = [&](Opcode rounding, float high) {
    constexpr DataType kFloat = DataType::kFloat32;
    const ValueId steps = net.express(x, {{kInput},
                                          {rounding},
                                          float_constant(3),
                                          {kAdd, kFloat, 1, 2},
                                          float_constant(-128),
                                          float_constant(high),
                                          {kClamp, kFloat, 3, 4, 5},
                                          {kCast, DataType::kInt8, 6}});
    return net.after({net.apply(kCast, {steps})});
  };
  CHECK(requantized(kRound, 127) == "(round,add,clamp)");
  CHECK(requantized(kRound, 128) == "(round,add,clamp,cast,cast)");
  CHECK(requantized(kAbs, 127) == "(abs,add,clamp,cast,cast)");
}

TEST_CASE("a single number is inlined unless it raises the rank") {
  Net net;
  const ValueId x = net.input({3, 2});
  net.after({net.apply(kAdd, {x, net.weights({1, 1})})});
  CHECK(net.result().graph.layers.at(0).operands.empty());
  net.after({net.apply(kAdd, {x, net.weights({1, 1, 1})})});
  CHECK(net.result().graph.layers.at(0).operands.size() == 1);
}

TEST_CASE("shape arithmetic on fixed extents is folded") {
  Net net;
  const ValueId shape = net.layer(op::ShapeOf(), {net.input({2, 3}, Shape{kDynamic, 3})});
  CHECK(net.after({net.slice(shape, 0, 1, 2)}, {fold_constants}) == "");
  CHECK(net.after({net.slice(shape, 0, 0, 1)}, {fold_constants}) == "ShapeOf Slice");
}

TEST_CASE("equal layers are merged") {
  Net net;
  const ValueId x = net.input({2, 6});
  CHECK(net.after({net.relu(net.reshape(x, {3, 4})), net.relu(net.reshape(x, {3, 4}))}) == "Reshape (clamp)");
  CHECK(net.after({net.reshape(x, {3, 4}), net.reshape(x, {4, 3})}) == "Reshape Reshape");
  CHECK(net.after({net.clamp(x, 0, 1), net.clamp(x, 0, 2)}) == "(clamp) (clamp)");
  CHECK(net.after({net.concat({x, x}, 0), net.concat({x, x}, 1)}) == "Concat Concat");
}

TEST_CASE("an Expand goes where broadcasting does its work") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 5}, Shape{1, 3, kDynamic, kDynamic});
  const ValueId gate = net.input({1, 3, 1, 1});
  const ValueId spread = net.layer(op::Expand(), {gate, net.layer(op::ShapeOf(), {x})});
  CHECK(net.after({net.apply(kMultiply, {spread, x})}) == "(multiply)");
  CHECK(net.after({net.apply(kMultiply, {spread, gate})}) == "ShapeOf Expand (multiply)");
  const ValueId narrow = net.input({1, 3, 1, 5}, Shape{1, 3, kDynamic, kDynamic});
  CHECK(net.after({net.apply(kMultiply, {spread, narrow})}) == "ShapeOf Expand (multiply)");
  CHECK(net.after({net.apply(kAdd, {spread, spread})}) == "ShapeOf Expand (add)");
}

TEST_CASE("a Pool over everything is a Reduce, and a Resize of one pixel an Expand") {
  Net net;
  const ValueId x = net.input({2, 3, 4, 5});
  const ValueId mean = net.pool(x, op::PoolKind::Average, {4, 5});
  const auto enlarged = [&](ValueId value) {
    return net.layer(op::Resize{{}, op::Interpolation::Linear},
                     {value, kAbsent, kAbsent, net.list({2, 3, 6, 6})});
  };
  CHECK(net.after({enlarged(mean)}) == "Reduce Expand");
  CHECK(net.after({net.pool(x, op::PoolKind::Max, {4, 5})}) == "Reduce");
  CHECK(net.after({enlarged(net.pool(x, op::PoolKind::Max, {4, 4}))}) == "Pool Resize");
  CHECK(net.after({net.pool(x, op::PoolKind::Average, {4, 5}, 1)}) == "Pool");
}

TEST_CASE("a known condition leaves one branch") {
  Net net;
  const ValueId x = net.input({3});
  const ValueId yes = net.constant(Tensor::scalar(true));
  const ValueId taken = net.relu(net.branch(x, yes, true));
  CHECK(net.after({net.layer(op::Merge(), {net.apply(kExp, {net.branch(x, yes, false)}), taken})}) ==
        "(clamp)");
}

TEST_CASE("a value stays dead where it was") {
  for (const bool flag : {false, true}) {
    Net net;
    const ValueId x = net.input({2});
    const ValueId condition = net.input(Tensor::scalar(flag));
    const ValueId other = net.apply(kExp, {net.branch(x, condition, false)});
    const auto merged = [&](ValueId value) { return net.after({net.layer(op::Merge(), {value, other})}); };

    // Each of these is in the branch only through something that a pass would like to drop.
    const ValueId shape = net.layer(op::ShapeOf(), {net.branch(x, condition, true)});
    CHECK(merged(net.layer(op::Reshape(), {x, shape})) == "Switch (exp) Switch ShapeOf Reshape Merge");
    CHECK(merged(net.branch(net.weights({2}), condition, true)) == "Switch (exp) Switch Merge");
    CHECK(merged(net.relu(net.apply(kAbs, {net.branch(x, condition, true)}))) ==
          "Switch (exp) Switch (abs,clamp) Merge");
  }
}

TEST_CASE("a long chain takes no deep recursion") {
  Net net;
  ValueId x = net.input({2, 3});
  for (int i = 0; i < 5000; ++i) x = net.transpose(x, {1, 0});
  CHECK(net.after({x}) == "");
}

}  // namespace
}  // namespace samebit::passes
