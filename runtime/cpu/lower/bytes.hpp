#pragma once

#include <span>

#include "runtime/cpu/lowering.hpp"

/// The steps that make, change and move tensors of int8 and uint8.
namespace samebit::cpu {

/// Whether the expression ends by rounding a float32 number to int8 or uint8.
bool ends_in_bytes(const Expression& expression);

/// A step of `Kernels::rescale`. Both views are contiguous along `axis`, which the two lists run along.
Step rescale_step(const Lowering& lowering, const View& to, const View& from, int axis,
                  std::span<const float> scale, std::span<const float> shift);

/// Applies the pending expression, if it only quantizes `result` by channel, or if it makes each byte of
/// `result` another. Otherwise it returns an empty view.
View lower_byte_expression(Lowering& lowering, const View& result);

}  // namespace samebit::cpu
