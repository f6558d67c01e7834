#pragma once

#include <span>
#include <string>

#include "samebit/tensor.hpp"

namespace samebit {

/// For a run's outputs, the digest that `samebit run` prints. It is XXH3-128, as 32 hexadecimal digits, of
/// each tensor in turn: its type's number, its rank and its extents as little-endian 64-bit integers, then
/// its elements. Users store digests, so this never changes.
std::string digest_of(std::span<const TensorView> tensors);

}  // namespace samebit
