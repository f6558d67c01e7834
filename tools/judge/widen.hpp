#pragma once

#include <vector>

#include "runtime/base/tensor.hpp"

namespace samebit::validation {

/// The elements of a tensor of any type.
std::vector<double> widen(const Tensor& tensor);

/// Whether it holds no NaN and no infinity.
bool is_finite(const Tensor& tensor);

}  // namespace samebit::validation
