#include <doctest/doctest.h>

#include "converter/passes/editing/editor.hpp"
#include "tests/converter/passes/net.hpp"

namespace samebit::passes {
namespace {

using enum Opcode;

ValueId shuffle(Net& net, ValueId x, int64_t batch = 2) {
  const ValueId swapped = net.transpose(net.reshape(x, {batch, 2, 3, 4, 5}), {0, 2, 1, 3, 4});
  return net.reshape(swapped, {batch, 6, 4, 5});
}

TEST_CASE("Transposes and Reshapes merge and cancel") {
  Net net;
  const ValueId x = net.input({2, 3, 4});
  const ValueId turned = net.transpose(x, {1, 2, 0});
  CHECK(net.after({net.transpose(turned, {2, 0, 1})}) == "");
  CHECK(net.after({net.transpose(turned, {0, 2, 1})}) == "Transpose");
  CHECK(net.after({net.reshape(net.reshape(x, {6, 4}), {2, 3, 4})}) == "");
  CHECK(net.after({net.reshape(net.reshape(x, {6, 4}), {0, 2, 2})}) == "Reshape");
  const ValueId rows = net.reshape(net.input({2, 3, 4}, Shape{kDynamic, 3, 4}), {-1, 4});
  CHECK(net.after({net.reshape(rows, {-1, 2})}) == "Reshape");
  CHECK(net.after({net.reshape(rows, {0, 2, 2})}) == "Reshape Reshape");
}

TEST_CASE("layers between a Transpose and its inverse lose both") {
  Net net;
  const ValueId x = net.transpose(net.input({1, 3, 4, 5}), {0, 2, 3, 1});
  const ValueId y = net.transpose(net.input({1, 3, 4, 5}), {0, 2, 3, 1});
  const auto back = [&](ValueId value) { return net.transpose(value, {0, 3, 1, 2}); };
  const ValueId soft = net.layer(op::Softmax{{}, -1}, {net.apply(kMultiply, {x, net.weights({5, 3})})});
  CHECK(net.after({back(soft)}) == "(multiply) Softmax");
  CHECK(net.after({back(net.relu(net.apply(kAdd, {x, y})))}) == "(add,clamp)");
  CHECK(net.after({soft}) == "Transpose (multiply) Softmax");
  CHECK(net.after({back(net.apply(kAdd, {x, net.input({1, 4, 5, 3})}))}) == "Transpose (add) Transpose");
}

TEST_CASE("a Transpose does not keep an activation from its convolution") {
  Net net;
  const ValueId last = net.transpose(net.conv(net.input({1, 3, 4, 5}), 2), {0, 2, 3, 1});
  CHECK(net.after({net.relu(net.apply(kAdd, {last, net.weights({2})}))}) == "Conv(clamp) Transpose");
}

TEST_CASE("a Pad with zeros joins a convolution or an average") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 5}, Shape{1, 3, kDynamic, kDynamic});
  const auto pad = [&](const Integers& pads, float fill = 0, op::PadMode mode = op::PadMode::Constant) {
    return net.layer(op::Pad{{}, mode}, {x, net.list(pads), net.number(fill)});
  };
  const Integers spatial = {0, 0, 1, 0, 0, 0, 2, 1};
  CHECK(net.after({net.conv(pad(spatial), 2, 3)}) == "Conv");
  CHECK(net.after({net.conv(net.transpose(pad({0, 1, 1, 0, 0, 2, 0, 0}), {0, 3, 1, 2}), 2, 3)}) ==
        "Transpose Conv");
  CHECK(net.after({net.pool(pad(spatial), op::PoolKind::Average, {2, 2})}) == "Pool");

  CHECK(net.after({net.pool(pad(spatial), op::PoolKind::Max, {2, 2})}) == "Pad Pool");
  CHECK(net.after({net.pool(pad(spatial), op::PoolKind::Average, {2, 2}, 1)}) == "Pad Pool");
  CHECK(net.after({net.conv(pad(spatial, 1), 2)}) == "Pad Conv");
  CHECK(net.after({net.conv(pad(spatial, 0, op::PadMode::Edge), 2)}) == "Pad Conv");
  CHECK(net.after({net.conv(pad({0, 1, 0, 0, 0, 0, 0, 0}), 2)}) == "Pad Conv");
  CHECK(net.after({net.conv(pad({0, 0, -1, 0, 0, 0, 1, 0}), 2)}) == "Pad Conv");
}

TEST_CASE("a channel shuffle is one Gather") {
  Net net;
  const ValueId x = net.input({2, 6, 4, 5});
  CHECK(net.after({shuffle(net, x)}) == "Gather");
  CHECK(net.after({shuffle(net, net.input({2, 6, 4, 5}, Shape{kDynamic, 6, 4, 5}), -1)}) == "Gather");

  const ValueId mixed = shuffle(net, x);
  CHECK(net.after({net.slice(mixed, 1, 0, 3), net.slice(mixed, 1, 3, 6)}) == "Gather Gather");
  CHECK(net.after({net.slice(mixed, 1, 0, 3), mixed}) == "Gather Slice");
  CHECK(net.after({net.slice(mixed, 2, 3, INT64_MIN, -1)}) == "Gather Slice");

  const ValueId halves = net.reshape(net.transpose(net.reshape(x, {6, 2, 20}), {1, 0, 2}), {2, -1, 3, 4, 5});
  CHECK(net.after({net.gather(halves, 0, Tensor::scalar<int64_t>(1))}) == "Gather");
}

TEST_CASE("a shuffle is found through shape arithmetic on dynamic extents") {
  Net net;
  const ValueId x = net.input({2, 6, 4, 5}, Shape{kDynamic, 6, kDynamic, kDynamic});
  const ValueId shape = net.layer(op::ShapeOf(), {x});
  const auto reshape = [&](ValueId value, const Integers& middle, int64_t first, int64_t second) {
    const ValueId plane = net.gather(shape, 0, Tensor::list<int64_t>({first, second}));
    return net.layer(op::Reshape(),
                     {value, net.concat({net.slice(shape, 0, 0, 1), net.list(middle), plane}, 0)});
  };
  const ValueId swapped = net.transpose(reshape(x, {2, 3}, 2, 3), {0, 2, 1, 3, 4});
  CHECK(net.after({reshape(swapped, {-1}, 2, 3)}) == "Gather");
  CHECK(net.after({reshape(swapped, {-1}, 3, 2)}).find("Transpose") != std::string::npos);
}

TEST_CASE("what mixes pixels or pictures is no shuffle") {
  Net net;
  const ValueId split = net.reshape(net.input({2, 6, 4, 4}), {2, 2, 3, 4, 4});
  for (const Integers& order : {Integers{0, 2, 1, 4, 3}, Integers{1, 0, 2, 3, 4}}) {
    CHECK(net.after({net.reshape(net.transpose(split, order), {2, 6, 4, 4})}) == "Reshape Transpose Reshape");
  }
}

TEST_CASE("a shuffle vanishes into the convolution before it") {
  Net net;
  const ValueId x = net.input({2, 4, 4, 5});
  const ValueId dense = net.apply(kPrelu, {net.conv(x, 6), net.weights({6, 1, 1})});
  CHECK(net.after({shuffle(net, dense)}) == "Conv(prelu)");
  CHECK(net.after({shuffle(net, dense), dense}) == "Conv(prelu) Gather");
  CHECK(net.after({shuffle(net, net.conv(x, 6, 1, 2))}) == "Conv Gather");
  CHECK(net.after({net.gather(net.conv(x, 2), 1, Tensor::list<int64_t>({0, 1, 0}))}) == "Conv Gather");
}

TEST_CASE("a shuffle vanishes into the convolutions after it") {
  Net net;
  const ValueId x = net.input({2, 6, 4, 5});
  const ValueId mixed = shuffle(net, x);
  const ValueId filtered = net.conv(net.pool(mixed, op::PoolKind::Max, {2, 2}), 6, 2, 6);
  const ValueId active = net.apply(kPrelu, {filtered, net.weights({6, 1, 1})});
  CHECK(net.after({net.conv(active, 3), net.conv(mixed, 2)}) == "Pool Conv(prelu) Conv Conv");
  CHECK(net.after({net.conv(active, 3), active}) == "Gather Pool Conv(prelu) Conv");
  CHECK(net.after({net.conv(mixed, 4, 1, 2)}) == "Gather Conv");
  CHECK(net.after({net.apply(kAdd, {net.conv(mixed, 6), mixed})}) == "Gather Conv(add)");
  CHECK(net.after({net.conv(net.gather(x, 1, Tensor::list<int64_t>({3, 4, 2})), 2)}) == "Slice Conv");
  CHECK(net.after({net.conv(net.gather(x, 1, Tensor::list<int64_t>({0, 2, 4})), 2)}) == "Gather Conv");
}

TEST_CASE("a pick of one channel stays before a layer that broadcasts it") {
  Net net;
  const ValueId green = net.gather(net.input({1, 3, 4, 4}), 1, Tensor::list<int64_t>({1}));
  const ValueId centred = net.apply(kSubtract, {green, net.weights({1, 3, 1, 1})});
  CHECK(net.after({net.conv(centred, 2)}) == "Gather (subtract) Conv");
}

TEST_CASE("a change of a tensor's shape or type is caught") {
  Net net;
  const std::vector<ValueId> outputs = {net.transpose(net.input({2, 3}), {1, 0})};
  const Pass drops_it = [](Editor& editor) {
    editor.for_each_layer([&](const Layer& layer) { editor.bypass(layer, layer.inputs[0]); });
  };
  CHECK_THROWS_WITH(net.after(outputs, {drops_it}),
                    doctest::Contains("from float32 [3, 2] into float32 [2, 3]"));
  const Pass casts_it = [](Editor& editor) {
    editor.for_each_layer([&](Layer layer) {
      layer.expression = {{.opcode = kInput}, {.opcode = kCast, .type = DataType::kInt32}};
      editor.rewrite(layer, layer);
    });
  };
  CHECK_THROWS_WITH(net.after(outputs, {casts_it}), doctest::Contains("into int32 [3, 2]"));
}

}  // namespace
}  // namespace samebit::passes
