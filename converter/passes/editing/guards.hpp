#pragma once

#include <span>
#include <vector>

#include "runtime/primitives/infer.hpp"

namespace samebit::passes {

/// The conditions that must all hold for a value to be live, in ascending order. Two values with equal
/// guards are dead in the same runs. Outside the branches of an If it is empty.
using Guard = std::vector<int64_t>;

/// The guard of a layer's outputs. `guards` and `facts` are indexed by ValueId.
Guard guard_of(const Layer& layer, std::span<const Guard> guards, std::span<const Fact> facts);

}  // namespace samebit::passes
