#include <doctest/doctest.h>

#include "tests/converter/passes/net.hpp"

namespace samebit::passes {
namespace {

constexpr int64_t kWide = 24;

/// A pointwise convolution that reads only every `spacing`-th channel from `first` on.
ValueId reading_some(Net& net, ValueId x, int64_t first, int64_t spacing, float others = 0) {
  const Tensor weights = Tensor::zeros(DataType::kFloat32, {2, kWide, 1, 1});
  for (int64_t i = 0; i < weights.count(); ++i)
    weights.as<float>()[i] = i % spacing == first ? 0.1F * static_cast<float>(i + 1) : others;
  return net.conv_with(x, net.constant(weights));
}

/// How many channels the first convolution still computes.
int64_t computed(Net& net, const std::vector<ValueId>& outputs) {
  net.after(outputs);
  const Graph& graph = net.result().graph;
  return graph.values[graph.layers[0].inputs[1]].constant.shape[0];
}

TEST_CASE("channels that only meet zero weights are not computed") {
  Net net;
  const ValueId wide = net.relu(net.conv(net.input({1, 3, 6, 6}), kWide));
  SUBCASE("directly") { CHECK(computed(net, {reading_some(net, wide, 1, 3)}) == 8); }
  SUBCASE("with tiny weights") { CHECK(computed(net, {reading_some(net, wide, 1, 6, 0x1p-70F)}) == 4); }
  SUBCASE("through layers that work by channel") {
    const ValueId pooled =
        net.pool(net.batch_norm(net.relu(net.conv(wide, kWide, 3, kWide))), op::PoolKind::Max, {2, 2});
    CHECK(computed(net, {reading_some(net, pooled, 0, 2)}) == 16);
  }
  SUBCASE("where each reader needs others") {
    CHECK(computed(net, {reading_some(net, wide, 0, 3), reading_some(net, wide, 1, 3)}) == 16);
  }
  SUBCASE("but not with small weights") {
    CHECK(computed(net, {reading_some(net, wide, 1, 3, 1e-9F)}) == kWide);
  }
  SUBCASE("nor if they are an output") {
    CHECK(computed(net, {reading_some(net, wide, 1, 3), wide}) == kWide);
  }
  SUBCASE("nor if another kind of layer reads them") {
    CHECK(computed(net, {reading_some(net, wide, 1, 3), net.layer(op::Softmax{{}, 1}, {wide})}) == kWide);
  }
}

}  // namespace
}  // namespace samebit::passes
