#pragma once

#include <span>

#include "converter/precision/rules.hpp"

/// A fence is a lowered Elementwise layer that does nothing, and passes neither change it nor look through
/// it. With one wherever the precision changes, no pass can move, drop or add a rounding there.
namespace samebit::precision {

inline bool is_fence(const Layer& layer) { return layer.precision != Precision::kFp32; }

void put_up_fences(Graph& imported, std::span<const Role> roles, const NodePrecisions& nodes);

/// Where passes have left nothing of a lowered part of the graph, its fence stays to do the rounding.
void take_down_fences(Graph& graph, const NodePrecisions& nodes);

}  // namespace samebit::precision
