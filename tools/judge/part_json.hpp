#pragma once

#include "tools/judge/parts.hpp"
#include "tools/text/json.hpp"

namespace samebit::validation {

/// The key `part` of an output, in the reports of `validate` and `tune`.
inline Json part_json(const std::optional<Part>& part) {
  return part ? Json::object({{"axis", part->axis}, {"index", part->index}, {"scale", part->scale}}) : Json();
}

}  // namespace samebit::validation
