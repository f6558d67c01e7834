#pragma once

#include "kernels/conv.hpp"
#include "kernels/copy.hpp"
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

/// Every kernel, for one instruction set. It is constant-initialised, so none of its code runs at start-up.
template <class S>
constexpr Kernels make_kernels() {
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
      .gather_channels = gather_channels<S>,
      .canonicalize_nans = canonicalize_nans<S>,
      .reduce = reduce<S>,
      .softmax = softmax<S>,
      .argmax = argmax<S>,
  };
}

}  // namespace samebit::kernels
