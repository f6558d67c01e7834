#pragma once

#include <span>
#include <string>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// The end of a message for inputs whose sizes the graph cannot take: the nearest smaller and larger ones
/// that it can. It is empty if the sizes are not at fault, or no others were found.
std::string offer_nearest_sizes(const Graph& graph, std::span<const TensorView> inputs);

}  // namespace samebit
