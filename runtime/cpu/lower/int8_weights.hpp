#pragma once

#include <vector>

#include "kernels/int8.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::cpu {

/// The taps of an int8 layer's weights that one call of `int8_gemm` takes, in the order in which its input
/// has them.
struct Int8Filters {
  WeightLayout layout;
  Tensor weights, weight_zero;
  Tensor data_zero;  ///< Null counts as 0.
  DataType data_type;
  int64_t rows = 1, columns = 1;
  int64_t first_tap = 0, row_step = 0, column_step = 0;
  /// Whether the terms of a row of taps lie side by side in the input. Otherwise only those of one tap do.
  bool joins_columns = true;
  /// The kernel's channels are those of so many output pixels, each with the next tap.
  int64_t pixels = 1;
};

/// Those weights as one form of the kernel reads them. The members are those of `kernels::Int8Conv`.
struct Int8Weights {
  const kernels::Int8Form* form;
  std::vector<kernels::Panel> panels;
  std::shared_ptr<std::byte> memory;
  int64_t bytes = 0;
  int64_t run_bytes;
  /// These are by the kernel's channel, and readable kMaxLanes past their end.
  std::vector<int32_t> start, weight_offsets;
  std::vector<int32_t>
      sums;  ///< Of each channel's weights, which says how `start` moves with the zero point.
  bool has_offsets = false;
  bool starts_at_origin = false;
  bool has_lowest_weight = false;
  int largest = 0, largest_sum = 0;  ///< In size: of a weight minus its zero point, and of any dot product.

  Int8Weights(const Int8Filters& filters, const kernels::Int8Form& wanted, int lanes);
};

/// `form`, or its faster one if that is exact for these weights.
const kernels::Int8Form& fastest_form(const Int8Filters& filters, const kernels::Int8Form& form);

}  // namespace samebit::cpu
