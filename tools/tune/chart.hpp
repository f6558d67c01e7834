#pragma once

#include <span>
#include <string>

#include "tools/tune/tune.hpp"

namespace samebit::tuning {

/// The plans' errors against their estimated times, drawn in characters. The last plan is the chosen one.
std::string chart_of(std::span<const TriedPlan> plans);

}  // namespace samebit::tuning
