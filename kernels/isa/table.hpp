#pragma once

#include "kernels/conv.hpp"
#include "kernels/convert.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/gather.hpp"
#include "kernels/pool.hpp"
#include "kernels/reduce.hpp"
#include "kernels/resize.hpp"
#include "kernels/softmax.hpp"
#include "kernels/thin_conv.hpp"
#include "kernels/winograd.hpp"

namespace samebit::kernels {

template <class S>
constexpr Kernels float_kernels() {
  return {
      .lanes = S::kLanes,
      .panel_vectors = kPanelVectors<S>,
      .conv = conv<S>,
      .thin_conv = thin_conv<S>,
      .winograd = winograd<S>,
      .winograd_weights = winograd_weights<S>,
      .depthwise = depthwise<S>,
      .pool = pool<S>,
      .resize = resize<S>,
      .elementwise = elementwise<S>,
      .copy = copy<S>,
      .convert = convert<S>,
      .gather_channels = gather_channels<S>,
      .canonicalize_nans = canonicalize_nans<S>,
      .reduce = reduce<S>,
      .softmax = softmax<S>,
      .argmax = argmax<S>,
  };
}

/// With the convolutions of another set of lane operations.
template <class S>
constexpr Kernels with_products(Kernels kernels) {
  kernels.lanes = S::kLanes;
  kernels.panel_vectors = kPanelVectors<S>;
  kernels.format = kFormatOf<S>;
  kernels.conv = conv<S>;
  kernels.depthwise = depthwise<S>;
  return kernels;
}

template <class S>
inline constexpr Kernels kEmulatedHalfMath = with_products<Emulated<S>>(float_kernels<S>());

/// Every kernel, for one instruction set. It is constant-initialised, so none of its code runs at start-up.
template <class S>
constexpr Kernels make_kernels() {
  Kernels kernels = float_kernels<S>();
  kernels.half_math = &kEmulatedHalfMath<S>;
  return kernels;
}

}  // namespace samebit::kernels
