#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

/// Where a microkernel finds a panel's packed weights, which are floats or halves.
namespace samebit::kernels {

struct PanelWeights {
  const void* data;
  Format format;
};

SAMEBIT_INLINE PanelWeights weights_of(const Conv& conv, const void* weights, const Panel& panel) {
  return {static_cast<const std::byte*>(weights) + panel.offset * bytes_of(conv.weight_format),
          conv.weight_format};
}

/// Widens a panel of halves into the scratch. A microkernel can widen them itself, but does so again for each
/// tile, and on Intel's and Arm's cores every conversion takes the turn of a multiply-add.
template <class S>
SAMEBIT_INLINE PanelWeights widen_panel(const Conv& conv, PanelWeights halves, const Panel& panel,
                                        void* scratch) {
  auto* widened = reinterpret_cast<float*>(static_cast<std::byte*>(scratch) + conv.indirection_bytes());
  copy_floats<S>(widened, static_cast<const Half*>(halves.data),
                 conv.y.taps * conv.x.taps * conv.depth * round_up(panel.channels, S::kLanes));
  return {widened, Format::kFloat};
}

}  // namespace samebit::kernels
