#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace samebit {

/// Called with what is being done, and how many of about how many steps are over.
using Progress = std::function<void(std::string_view stage, size_t done, size_t total)>;

}  // namespace samebit
