#pragma once

#include <span>

#include "converter/precision/rules.hpp"

/// With a barrier (`Layer::is_barrier`) wherever the precision changes, no pass can move, drop or add a
/// rounding there.
namespace samebit::precision {

void add_barriers(Graph& imported, std::span<const Role> roles, const NodePrecisions& nodes);

/// Where passes have left nothing of a reduced-precision part of the graph, its barrier stays to do the
/// rounding.
void remove_barriers(Graph& graph, const NodePrecisions& nodes);

}  // namespace samebit::precision
