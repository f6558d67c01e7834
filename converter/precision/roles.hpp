#pragma once

#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit::precision {

/// What a layer computes. Only one that computes data may be lowered.
enum class Role {
  kData,
  kFixed,        ///< Constants or shapes, which are worked out before a run.
  kCoordinates,  ///< Floats that become indices, sampling coordinates, scales or thresholds.
  kWideInside,   ///< Part of an operator that could overflow inside. Only `mark_wide_operators` gives it.
  kOtherTypes,   ///< No float32 data at all, or the model's own float16.
};

/// One for each layer.
std::vector<Role> layer_roles(const Graph& graph);

/// The values that a layer would round if it were lowered, whatever their type.
std::vector<ValueId> data_reads(const Layer& layer);

}  // namespace samebit::precision
