#pragma once

#include <nlohmann/json.hpp>

#include "tools/io/bytes.hpp"

namespace samebit {

/// Reads JSON as people save it: in UTF-8 or UTF-16, and with comments. It refuses a key that is there twice.
/// Messages call the file a `kind`, and show the `example`.
nlohmann::json parse_json(Bytes bytes, const char* kind, const char* example);

}  // namespace samebit
