#pragma once

#include <algorithm>
#include <numeric>

#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/geometry.hpp"

/// What the lowerings of sliding windows share. A 1-D window is a 2-D one over a single row.
namespace samebit::cpu {

inline bool is_float_image(const Fact& fact) {
  return fact.type == DataType::kFloat32 && (fact.shape.rank() == 3 || fact.shape.rank() == 4);
}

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

/// How many outputs read each input, at most.
inline int64_t overlap(const kernels::Axis& axis) { return divide_up(axis.taps, axis.stride); }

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

inline void set_reach(Step& step, const kernels::Axis& y) {
  const int64_t span = (y.taps - 1) * y.dilation + 1;
  step.has_halo = span > y.stride || y.pad != 0 || y.input != y.output * y.stride;
  if (!step.has_halo && y.stride == 1) return;
  step.reach = [=](Range rows) {
    return Range{rows.begin * y.stride - y.pad, (rows.end - 1) * y.stride - y.pad + span};
  };
}

}  // namespace samebit::cpu
