#pragma once

#include <cstdint>

#include "runtime/base/tensor.hpp"

namespace samebit {

/// The same on every host: floats uniform in [-1, 1), uint8 over its whole range, and zeros for the other
/// types, which may be indices.
Tensor make_noise(DataType type, const Shape& shape, uint32_t seed);

}  // namespace samebit
