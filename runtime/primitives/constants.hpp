#pragma once

#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// By ValueId: the graph's constants, and what layers make of them alone, such as dequantised weights.
std::vector<Tensor> evaluate_constants(const Graph& graph);

}  // namespace samebit
