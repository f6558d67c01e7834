#pragma once

#include "runtime/primitives/geometry.hpp"

/// The reference of a Conv whose algorithm is Winograd.
namespace samebit {

/// Whether the convolution has the form that the algorithm needs.
bool allows_winograd(const op::Conv& conv, const Shape& weights);

int64_t winograd_scratch_bytes(const Shape& weights);

/// `bias` may be null.
void run_winograd(const Window& window, const Tensor& x, const Tensor& weights, const Tensor& bias,
                  const Tensor& y, std::byte* scratch);

}  // namespace samebit
