#pragma once

#include "converter/convert.hpp"

namespace samebit {

/// Runs every graph pass, in order.
void optimize(Conversion& conversion);

}  // namespace samebit
