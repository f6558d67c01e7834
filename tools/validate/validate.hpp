#pragma once

#include <functional>

#include "tools/validate/findings.hpp"
#include "tools/validate/request.hpp"

namespace samebit::validation {

/// Throws Failure for bad usage or bad input. A model that is wrong is a finding. No file is replaced unless
/// `before_writing` returns.
Findings validate(const Request& request, const std::function<void(const Findings&)>& before_writing = {});

}  // namespace samebit::validation
