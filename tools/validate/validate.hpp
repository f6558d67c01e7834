#pragma once

#include "tools/validate/findings.hpp"
#include "tools/validate/request.hpp"

namespace samebit::validation {

/// Throws Failure for bad usage or bad input. A model that is wrong is a finding.
Findings validate(const Request& request);

}  // namespace samebit::validation
