#pragma once

#include <string>

#include "tools/validate/findings.hpp"

/// The drawings of the page, as HTML. Each is empty where there is nothing to draw.
namespace samebit::validation {

/// Makes any text safe in an element or a quoted attribute.
std::string escaped(std::string_view words);

/// The errors along the layers.
std::string plot_errors(const Findings& findings);

/// Both sides' masks or keypoints over the picture, with the differences marked.
std::string draw_outputs(const Findings& findings);

}  // namespace samebit::validation
