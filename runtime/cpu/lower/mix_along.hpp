#pragma once

#include "runtime/cpu/lowering.hpp"

/// The primitives whose every output is made from a list of places along one axis, where no special kernel
/// suits them. They take float32 in any rank, and return an empty view for the rest.
namespace samebit::cpu {

View lower_general_pool(Lowering& lowering, const op::Pool& pool);
/// Not for cropping.
View lower_general_resize(Lowering& lowering, const op::Resize& resize);

}  // namespace samebit::cpu
