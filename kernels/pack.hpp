#pragma once

#include <vector>

#include "kernels/kernels.hpp"

/// Rearranges weights into the order in which the kernels read them.
namespace samebit::kernels {

/// The panels of a convolution, and the number of floats that its packed weights take.
struct PanelLayout {
  std::vector<Panel> panels;
  int64_t floats = 0;
};

/// `depth` and `channels` are the inputs and outputs of one group.
PanelLayout lay_out_panels(const Kernels& kernels, int64_t groups, int64_t taps, int64_t depth,
                           int64_t channels);

/// Packs a panel of a matrix. In `weights`, pixels are the terms and channels are the panel's.
void pack_panel(const Kernels& kernels, const Panel& panel, void* packed, Format format, const Line& weights,
                int64_t terms);

/// Packs a panel from its filters, [channel][depth][tap].
void pack_filters(const Kernels& kernels, const Panel& panel, float* packed, const float* filters,
                  int64_t depth, int64_t taps);

/// Packs and transforms a panel of 3x3 filters, for a layout with Winograd::kPositions taps.
void pack_winograd(const Kernels& kernels, const Panel& panel, float* packed, const float* filters,
                   int64_t depth);

/// Packs [channels][taps] for Depthwise, into `channels` rounded up to whole vectors times `taps` floats.
void pack_depthwise(const Kernels& kernels, float* packed, const float* weights, int64_t channels,
                    int64_t taps);

}  // namespace samebit::kernels
