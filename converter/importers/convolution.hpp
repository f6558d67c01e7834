#pragma once

#include "converter/builder/node.hpp"

namespace samebit::importers {

/// The attributes of a node whose second input is a convolution's weights.
op::Conv read_conv(building::Node& node);

}  // namespace samebit::importers
