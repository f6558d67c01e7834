#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// Consecutive layers whose shapes are all fixed once they start. Most models are one segment. A new one
/// begins where a shape depends on numbers that the model has just computed.
struct Segment {
  std::vector<int> layers;
  std::vector<ValueId> inputs;
  std::vector<bool> decides_shapes;  ///< For each input: whether a plan depends on its elements.
  std::vector<ValueId> outputs;
  /// One layer, such as NonZero, that finds the size of its result by computing it. It has no plan.
  bool unplanned = false;
  /// Whether it follows such a layer or lies in a loop, so that it may never meet the same shapes again.
  bool sizes_vary = false;
};

/// `constants` is indexed by ValueId, and layers that give only constants are left out. The last segment
/// is a planned one whose outputs are the graph's.
std::vector<Segment> split_into_segments(const Graph& graph, std::span<const Tensor> constants);

}  // namespace samebit
