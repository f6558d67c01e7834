#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "converter/onnx/model.hpp"

namespace samebit::building {

struct NodeOrder {
  std::vector<const onnx::Node*> nodes;
  std::unordered_set<std::string_view> needed;  ///< The tensors that these nodes read, and the wanted ones.
};

/// The nodes that the `wanted` tensors depend on, each after those whose outputs it or its subgraphs read.
/// A sorted graph keeps its order. Fails on a cycle, and on a tensor that two nodes give.
NodeOrder order_nodes(const std::vector<onnx::Node>& nodes, const std::vector<std::string>& wanted);

}  // namespace samebit::building
