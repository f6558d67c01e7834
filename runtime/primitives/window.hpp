#pragma once

#include "runtime/primitives/geometry.hpp"

namespace samebit {

/// As for the other windows, in geometry.hpp. All of them check the attributes, and allow dynamic extents.
Window window_of(const op::DeformConv& conv, const Shape& input, const Shape& weights);

/// The rank of the input that a window with these strides slides over.
int window_rank(const std::vector<int64_t>& strides);

}  // namespace samebit
