#include <doctest/doctest.h>

#include "tests/converter/passes/net.hpp"

namespace samebit::passes {
namespace {

using enum Opcode;

TEST_CASE("hard-swish and hard-sigmoid are found in every order") {
  Net net;
  const ValueId x = net.apply(kMultiply, net.input({50}), 3);
  const auto times = [&](ValueId a, ValueId b) { return net.apply(kMultiply, {a, b}); };
  const ValueId relu6 = net.clamp(net.apply(kAdd, x, 3), 0, 6);
  const ValueId bounded = net.apply(kMin, net.apply(kMax, net.apply(kAdd, {net.number(3), x}), 0), 6);
  const ValueId sigmoid = net.clamp(net.apply(kFma, {x, net.number(0.1666667F), net.number(0.5F)}), 0, 1);
  for (const ValueId swish : {net.apply(kDivide, times(x, relu6), 6), times(net.apply(kDivide, relu6, 6), x),
                              net.apply(kMultiply, times(bounded, x), 1.0F / 6),
                              times(net.apply(kDivide, x, 6), relu6), times(x, sigmoid)}) {
    CHECK(net.after({swish}) == "(multiply,hard_swish)");
  }
  CHECK(net.after({net.apply(kDivide, relu6, 6)}) == "(multiply,fma,clamp)");
  CHECK(net.after({net.apply(kMultiply, times(x, relu6), 0.167F)}) == "(multiply,hard_swish,multiply)");

  CHECK(net.after({times(x, net.clamp(net.apply(kAdd, x, 2), 0, 6))}) == "(multiply,add,clamp,multiply)");
  CHECK(net.after({times(net.input({50}), relu6)}) == "(multiply,add,clamp,multiply)");
  CHECK(net.after({net.apply(kDivide, x, 6)}) == "(multiply,divide)");
}

TEST_CASE("Winograd is chosen only where it saves time") {
  const auto chosen = [](const Shape& input, int64_t channels, int64_t kernel, int64_t groups = 1) {
    Net net;
    net.after({net.conv(net.input(input), channels, kernel, groups)}, {choose_algorithms});
    return net.result().graph.layers[0].as<op::Conv>()->algorithm == op::Algorithm::Winograd;
  };
  CHECK(chosen({1, 8, 10, 10}, 8, 3));
  CHECK_FALSE(chosen({1, 8, 10, 10}, 8, 1));
  CHECK_FALSE(chosen({1, 16, 10, 10}, 16, 3, 2));
  CHECK_FALSE(chosen({1, 3, 10, 10}, 16, 3));
  CHECK_FALSE(chosen({1, 8, 3, 3}, 8, 3));    // One output in a tile of sixteen.
  CHECK_FALSE(chosen({1, 80, 6, 6}, 80, 3));  // Many weights for one tile.
}

TEST_CASE("bounds become one clamp") {
  Net net;
  const ValueId x = net.input({50});
  CHECK(net.after({net.relu(net.apply(kMin, x, 1))}) == "(clamp)");
  CHECK(net.after({net.apply(kMin, net.apply(kMax, x, 1), -1)}) == "(clamp)");
  CHECK(net.after({net.relu(net.clamp(x, 1, -1))}) == "(clamp,clamp)");
}

TEST_CASE("element-wise layers fuse unless that repeats work") {
  Net net;
  const ValueId x = net.input({2, 3, 40}, Shape{2, 3, kDynamic});
  const ValueId grown = net.apply(kExp, {x});
  CHECK(net.after({net.apply(kMultiply, {grown, net.apply(kSigmoid, {grown})})}) == "(exp,sigmoid,multiply)");
  CHECK(net.after({net.relu(grown), grown}) == "(exp) (clamp)");
  CHECK(net.after({net.apply(kMultiply, {net.apply(kExp, {net.input({2, 3, 1})}), x})}) ==
        "(exp) (multiply)");
  CHECK(net.after({net.apply(kAdd, {x, net.apply(kExp, {net.weights({2, 3, 40})})})}) == "(exp) (add)");
  CHECK(net.after({net.apply(kLess, {grown, x}, DataType::kBool)}) == "(exp) (less)");
}

TEST_CASE("an expression keeps within its limits") {
  Net net;
  ValueId sum = net.input({3});
  for (int i = 0; i < kMaxOperands + 2; ++i) sum = net.apply(kAdd, {sum, net.input({3})});
  ValueId chain = net.input({3});
  for (int i = 0; i < kMaxInstructions + 2; ++i) chain = net.apply(kSin, {chain});
  net.after({sum, chain});
  CHECK(net.result().graph.layers.size() == 4);
}

TEST_CASE("a residual joins the later convolution, and each keeps its activation") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 4}, Shape{kDynamic, 3, kDynamic, kDynamic});
  const ValueId first = net.relu(net.batch_norm(net.conv(x, 5)));
  const ValueId second = net.batch_norm(net.conv(x, 5));
  CHECK(net.after({net.relu(net.apply(kAdd, {second, first}))}) == "Conv(clamp) Conv(add,clamp)");
  std::string origins;
  for (const Origin& origin : net.result().graph.layers.at(1).origins) origins += origin.type;
  CHECK(origins == "Conv(fma)(add)(clamp)");

  const ValueId early = net.conv(x, 3);
  CHECK(net.after({net.apply(kAdd, {early, net.pool(x, op::PoolKind::Max, {3, 3}, 1)})}) == "Pool Conv(add)");
  CHECK(net.after({net.relu(early), early}) == "Conv (clamp)");
  CHECK(net.after({net.apply(kMultiply, {x, net.conv(net.input({1, 2, 1, 1}), 3)})}) == "Conv (multiply)");
}

TEST_CASE("affine steps fold into weights") {
  Net net;
  const ValueId x = net.input({2, 4, 3, 3});
  const auto affine = [&](ValueId y) {
    y = net.apply(kSubtract, {net.number(1), net.apply(kDivide, net.batch_norm(y), 3)});
    return net.relu(net.apply(kNegate, {net.apply(kAdd, {net.weights({1, 6, 1, 1}), y})}));
  };
  CHECK(net.after({affine(net.conv(x, 6, 2, 2))}) == "Conv(clamp)");
  CHECK(net.result().graph.layers.at(0).operands.empty());
  const op::ConvTranspose transposed{{}, {2, 2}, {1, 1}, {0, 0, 0, 0}, op::Padding::Explicit, 2};
  CHECK(net.after({affine(net.layer(transposed, {x, net.weights({4, 3, 2, 2})}))}) == "ConvTranspose(clamp)");
  const ValueId product = net.layer(op::MatMul(), {x, net.weights({3, 5})});
  CHECK(net.after({net.apply(kFma, {product, net.weights({5}), net.weights({5})})}) == "MatMul(add)");
  CHECK(net.after({net.apply(kMultiply, {product, net.weights({3, 1})})}) == "MatMul(multiply)");
}

TEST_CASE("other steps stay out of the weights") {
  Net net;
  const ValueId x = net.input({1, 4, 3, 3});
  const ValueId y = net.conv(x, 3);
  CHECK(net.after({net.apply(kMultiply, {y, net.weights({3})})}) == "Conv(multiply)");
  CHECK(net.after({net.apply(kMultiply, {y, net.weights({1, 1, 3, 1, 1})})}) == "Conv(multiply)");
  CHECK(net.after({net.apply(kDivide, {net.number(2), y})}) == "Conv(divide)");
  CHECK(net.after({net.apply(kMultiply, y, kInfinity)}) == "Conv(multiply)");
  CHECK(net.after({net.batch_norm(net.relu(y))}) == "Conv(clamp,fma)");
  CHECK(net.after({net.apply(kMultiply, {y, net.apply(kAdd, y, 1)})}) == "Conv(add,multiply)");

  const ValueId shared = net.weights({3, 4, 1, 1});
  CHECK(net.after({net.batch_norm(net.conv_with(x, shared)), net.apply(kAdd, net.conv_with(x, shared), 1)}) ==
        "Conv(fma) Conv");
}

TEST_CASE("a layer after a Concat moves onto the branches, if all can take it") {
  Net net;
  const ValueId x = net.input({1, 5, 3, 3}, Shape{kDynamic, 5, kDynamic, kDynamic});
  const ValueId left = net.conv(x, 2);
  const ValueId joined = net.concat({left, net.relu(net.conv(x, 3))});
  const ValueId normal = net.apply(kPrelu, {net.batch_norm(joined), net.weights({5, 1, 1})});
  CHECK(net.after({normal}) == "Conv(prelu) Conv(clamp,fma,prelu) Concat");
  CHECK(net.after({net.apply(kAdd, {x, joined})}) == "Slice Conv(add) Slice Conv(clamp,add) Concat");
  CHECK(net.after({normal, left}) == "Conv Conv(clamp) Concat (fma,prelu)");
  CHECK(net.after({normal, joined}) == "Conv Conv(clamp) Concat (fma,prelu)");
  CHECK(net.after({net.relu(net.concat({left, left}))}) == "Conv Concat (clamp)");
}

ValueId doubled(Net& net, ValueId x, float scale = 2) {
  const ValueId scales = net.constant(Tensor::list<float>({1, 1, scale, scale}));
  return net.layer(op::Resize{{}, op::Interpolation::Linear}, {x, kAbsent, scales});
}

TEST_CASE("pointwise work is done before an upsampling") {
  Net net;
  const ValueId x = net.input({2, 4, 4, 4}, Shape{kDynamic, 4, kDynamic, kDynamic});
  const ValueId large = doubled(net, x);
  CHECK(net.after({net.relu(net.batch_norm(net.conv(large, 3)))}) == "Conv Resize(clamp)");
  CHECK(net.after({net.batch_norm(doubled(net, net.conv(x, 5)))}) == "Conv Resize");
  const ValueId sized =
      net.layer(op::Resize(), {net.input({1, 4, 2, 2}), kAbsent, kAbsent, net.list({1, 4, 5, 3})});
  CHECK(net.after({net.conv(sized, 2)}) == "Conv Resize");

  CHECK(net.after({net.conv(large, 5)}) == "Resize Conv");
  CHECK(net.after({net.conv(large, 3, 2)}) == "Resize Conv");
  CHECK(net.after({net.conv(large, 3), large}) == "Resize Conv");
  CHECK(net.after({net.conv(doubled(net, x, 0.5F), 3)}) == "Resize Conv");
  CHECK(net.after({net.apply(kMultiply, {large, large})}) == "Resize(multiply)");
  CHECK(net.after({net.apply(kMultiply, {large, net.weights({8})})}) == "Resize(multiply)");
}

TEST_CASE("a pointwise convolution is split over upsampled branches") {
  Net net;
  const ValueId x = net.input({1, 3, 4, 4});
  const ValueId half = doubled(net, net.input({1, 5, 2, 2}));
  const ValueId pixel = doubled(net, net.input({1, 4, 1, 1}), 4);
  const auto head = [&](const std::vector<ValueId>& branches, int64_t channels) {
    return net.after({net.relu(net.batch_norm(net.conv(net.concat(branches), channels)))});
  };
  CHECK(head({pixel, x}, 4) == "Conv Conv(add,clamp)");
  CHECK(head({x, half, net.relu(x)}, 4) == "(clamp) Conv Resize Concat Conv(add,clamp)");
  CHECK(head({pixel, half}, 4) == "Conv Conv Resize(add,clamp)");
  CHECK(head({x, half}, 6) == "Resize Concat Conv(clamp)");
}

TEST_CASE("tiny weights are zeroed and reported, but not epsilons") {
  Net net;
  const ValueId x = net.input({1, 2, 3, 3});
  const ValueId kernel = net.constant(Tensor::of<float>({2, 2, 1, 1}, {1, -1e-19F, 0x1p-60F, 1e-40F}));
  CHECK(net.after({net.conv_with(x, kernel), net.apply(kMultiply, x, -4e-20F), net.apply(kAdd, x, 1e-30F)}) ==
        "Conv (multiply) (add)");
  const Graph& graph = net.result().graph;
  CHECK(graph.values[graph.layers[0].inputs[1]].constant.same_bits(
      Tensor::of<float>({2, 2, 1, 1}, {1, 0, 0x1p-60F, 0})));
  CHECK(graph.layers[1].expression[1] == float_constant(0));
  CHECK(graph.layers[2].expression[1] == float_constant(1e-30F));
  CHECK(net.result().notes.at(0).starts_with("zeroed 3 weights"));

  net.after({net.conv(x, 2)});
  CHECK(net.result().notes.empty());
}

}  // namespace
}  // namespace samebit::passes
