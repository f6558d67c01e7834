#include <algorithm>

#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/inputs.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit {
namespace {

constexpr int64_t kMaxExtent = INT32_MAX;

void check_attribute(std::span<const int64_t> values, int count, int64_t lowest, const char* what,
                     int64_t highest = kMaxWindowStep) {
  require(std::ssize(values) == count, what, " must have ", count, " entries, not ", values.size());
  for (const int64_t value : values) {
    require(value >= lowest && value <= highest, what, " must lie between ", lowest, " and ", highest,
            ", but one is ", value);
  }
}

Shape spatial(const Shape& shape) { return shape.part(2, shape.rank()); }

/// A window with its attributes checked, and a dynamic output.
template <class Op>
Window open_window(const Op& op, const Shape& input, const Shape& kernel) {
  const int rank = input.rank() - 2;
  check_attribute(op.strides, rank, 1, "strides");
  check_attribute(op.dilations, rank, 1, "dilations");
  check_attribute(op.pads, 2 * rank, 0, "pads");
  require(!contains(kernel, 0), "the kernel ", kernel, " is empty");
  const std::span<const int64_t> pads = op.pads;
  return {.input = spatial(input),
          .output = Shape::filled(rank, kDynamic),
          .kernel = kernel,
          .stride = Shape(op.strides),
          .dilation = Shape(op.dilations),
          .pad_begin = Shape(pads.first(rank)),
          .pad_end = Shape(pads.last(rank))};
}

/// The distance from the first tap to just after the last.
int64_t reach(const Window& window, int axis) {
  return checked_add(checked_multiply(window.kernel[axis] - 1, window.dilation[axis]), 1);
}

void share_padding(Window& window, int axis, int64_t total, op::Padding padding) {
  require(total <= 2 * kMaxWindowStep, "its pads would add up to ", total, ", above ", 2 * kMaxWindowStep);
  const int64_t smaller = total / 2;
  window.pad_begin[axis] = total < 0 ? 0 : padding == op::Padding::SameUpper ? smaller : total - smaller;
  window.pad_end[axis] = total - window.pad_begin[axis];
}

Window slide(Window window, op::Padding padding, bool ceil_mode) {
  require_enum(padding, "padding");
  for (int axis = 0; axis < window.input.rank(); ++axis) {
    const int64_t input = window.input[axis];
    const int64_t stride = window.stride[axis];
    int64_t& output = window.output[axis];
    if (input == kDynamic || window.kernel[axis] == kDynamic) continue;
    if (padding != op::Padding::Explicit) {
      output = steps_to_cover(input, stride);
      const int64_t covered = checked_add((output - 1) * stride, reach(window, axis));
      share_padding(window, axis, std::max<int64_t>(covered - input, 0), padding);
      continue;
    }
    const int64_t room = input + window.pad_begin[axis] + window.pad_end[axis] - reach(window, axis) +
                         (ceil_mode ? stride - 1 : 0);
    require(room >= 0, "the kernel ", window.kernel, " with dilations ", window.dilation,
            " is larger than the padded input ", window.input);
    output = room / stride + 1;
    // Rounding up must not add a window that starts beyond the input.
    if (ceil_mode && (output - 1) * stride >= input + window.pad_begin[axis]) --output;
  }
  return window;
}

}  // namespace

int window_rank(const std::vector<int64_t>& strides) {
  require(!strides.empty() && strides.size() <= kMaxRank - 2, "strides must have one entry per spatial axis");
  return static_cast<int>(strides.size()) + 2;
}

Window window_of(const op::Conv& conv, const Shape& input, const Shape& weights) {
  return slide(open_window(conv, input, spatial(weights)), conv.padding, false);
}

Window window_of(const op::DeformConv& conv, const Shape& input, const Shape& weights) {
  return slide(open_window(conv, input, spatial(weights)), op::Padding::Explicit, false);
}

Window window_of(const op::Pool& pool, const Shape& input) {
  check_attribute(pool.kernel, input.rank() - 2, 1, "the kernel's extents", kMaxExtent);
  const Shape kernel(pool.kernel);
  (void)kernel.count();  // Fails if an average's divisor would overflow.
  return slide(open_window(pool, input, kernel), pool.padding, pool.ceil_mode);
}

Window window_of(const op::ConvTranspose& conv, const Shape& input, const Shape& weights) {
  Window window = open_window(conv, input, spatial(weights));
  const int rank = window.input.rank();
  const bool shaped = !conv.output_shape.empty();
  require_enum(conv.padding, "padding");
  if (!conv.output_padding.empty()) check_attribute(conv.output_padding, rank, 0, "output_padding");
  if (shaped) check_attribute(conv.output_shape, rank, 1, "output_shape", kMaxExtent);
  for (int axis = 0; axis < rank; ++axis) {
    int64_t& output = window.output[axis];
    if (shaped) output = conv.output_shape[axis];
    if (window.input[axis] == kDynamic || window.kernel[axis] == kDynamic) continue;
    const int64_t enlarged = checked_multiply(window.input[axis], window.stride[axis]);
    const int64_t extra = conv.output_padding.empty() ? 0 : conv.output_padding[axis];
    const int64_t full = checked_add(checked_add(enlarged, reach(window, axis)), extra) - window.stride[axis];
    if (shaped || conv.padding != op::Padding::Explicit) {
      if (!shaped) output = enlarged;
      share_padding(window, axis, full - output, conv.padding);
    } else {
      output = full - window.pad_begin[axis] - window.pad_end[axis];
      require(output > 0, "the pads leave nothing of an output of extent ", full);
    }
  }
  return window;
}

}  // namespace samebit
