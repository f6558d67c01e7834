#pragma once

#include <string>

#include "tools/text/json.hpp"
#include "tools/tune/tune.hpp"

/// What a tuning that met its budget says.
namespace samebit::tuning {

std::string report_text(const Request& request, const Outcome& outcome);
Json report_json(const Outcome& outcome);

}  // namespace samebit::tuning
