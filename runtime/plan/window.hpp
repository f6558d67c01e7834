#pragma once

#include <numeric>

#include "kernels/kernels.hpp"
#include "runtime/plan/view.hpp"
#include "runtime/primitives/geometry.hpp"

/// Sliding windows as every back end sees them. A 1-D window is a 2-D one over a single row.
namespace samebit {

inline View as_image(View view) {
  if (view.rank() != 3) return view;
  view.shape = {view.shape[0], view.shape[1], 1, view.shape[2]};
  view.strides = {view.strides[0], view.strides[1], 0, view.strides[2]};
  return view;
}

inline kernels::Axis axis_of(const Window& window, int axis) {
  if (axis < 0) return {};
  return {window.input[axis],  window.output[axis],   window.kernel[axis],
          window.stride[axis], window.dilation[axis], window.pad_begin[axis]};
}
inline kernels::Axis y_axis(const Window& window) { return axis_of(window, window.input.rank() - 2); }
inline kernels::Axis x_axis(const Window& window) { return axis_of(window, window.input.rank() - 1); }

/// The outputs of a transposed convolution that lie `offset` past a multiple of the stride. They are a plain
/// convolution with every `tap_step`-th tap, which walks the input backwards.
struct Phase {
  kernels::Axis axis;
  int64_t first_tap = 0;
  int64_t tap_step;

  Phase(const kernels::Axis& whole, int64_t offset)
      : tap_step(whole.stride / std::gcd(whole.stride, whole.dilation)) {
    const auto distance = [&] { return offset + whole.pad - first_tap * whole.dilation; };
    while (first_tap < whole.taps && distance() % whole.stride != 0) ++first_tap;
    axis = {whole.input,
            (whole.output - offset + whole.stride - 1) / whole.stride,
            (whole.taps - first_tap + tap_step - 1) / tap_step,
            1,
            -whole.dilation * tap_step / whole.stride,
            -distance() / whole.stride};
  }
};

}  // namespace samebit
