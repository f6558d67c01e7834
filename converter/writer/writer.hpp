#pragma once

#include <cstddef>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// The bytes of a .sbit file. They depend on the graph alone, not on the host or the compiler.
std::vector<std::byte> write_graph(const Graph& graph);

}  // namespace samebit
