#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// A note for each layer that has no kernel, and so much work that a run will feel it.
std::vector<std::string> name_slow_layers(const Graph& graph);

}  // namespace samebit
