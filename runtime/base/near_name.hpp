#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace samebit {

/// Up to three candidates that `name` may be a slip for, the closest first. Letter case is ignored.
std::vector<std::string> near_names(std::string_view name, std::span<const std::string> candidates);

/// The end of a message: `; did you mean "a" or "b"?`, or nothing where no candidate is near.
std::string did_you_mean(std::string_view name, std::span<const std::string> candidates);

}  // namespace samebit
