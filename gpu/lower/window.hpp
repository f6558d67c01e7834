#pragma once

#include "gpu/lowering.hpp"
#include "runtime/plan/window.hpp"

/// What the GPU's lowerings of sliding windows share.
namespace samebit::gpu {

using kernels::Axis;

/// Whether it has one or two axes, on which every position fits a shader's integers with room to spare.
inline bool fits_shaders(const Window& window) {
  for (int axis = 0; axis < window.input.rank(); ++axis) {
    constexpr int64_t kMostStep = 1 << 12, kMostExtent = 1 << 17;
    if (std::max({window.stride[axis], window.dilation[axis], window.kernel[axis]}) > kMostStep ||
        std::max({window.pad_begin[axis], window.pad_end[axis]}) > kMostExtent ||
        std::max(window.input[axis], window.output[axis]) * window.stride[axis] > kMostExtent * kMostStep)
      return false;
  }
  return window.input.rank() <= 2;
}

/// Image, y, x and channel.
inline View channels_last(const View& view) { return as_image(view).transposed({0, 2, 3, 1}); }

/// What shaders/window.glsl reads.
inline void set_window(Dispatch& dispatch, const Axis& y, const Axis& x) {
  set_sizes(dispatch, 0,
            {y.input, x.input, y.output, x.output, y.taps, x.taps, y.stride, x.stride, y.dilation, x.dilation,
             y.pad, x.pad});
}

}  // namespace samebit::gpu
