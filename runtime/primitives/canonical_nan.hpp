#pragma once

#include "runtime/base/tensor.hpp"

namespace samebit {

/// Replaces each NaN by the positive quiet one with no payload. Which NaN an operation gives differs
/// between processors, and only a model's outputs are held to one.
void canonicalize_nans(const Tensor& tensor);

}  // namespace samebit
