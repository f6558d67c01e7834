#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// The parts of the runtime (kernels/parts.hpp) that the graph needs at any input shape, each once.
std::vector<std::string> parts_for(const Graph& graph);

/// Fails with kUnsupported, naming every part that this build lacks for the graph.
void require_parts(const Graph& graph);

}  // namespace samebit
