#include "kernels/pack.hpp"

#include <algorithm>

namespace samebit::kernels {
namespace {

int64_t width_of(const Kernels& kernels, const Panel& panel) {
  return divide_up(panel.channels, kernels.lanes) * kernels.lanes;
}

/// Copies into rows of `width` floats. Idle lanes are zeroed, since a stray subnormal in one could stall.
void pack_rows(const Kernels& kernels, void* memory, int64_t width, const Line& from, int64_t count,
               int64_t channels, Format format = Format::kFloat) {
  const Line rows{memory, width, 1, format};
  kernels.convert(rows, from, count, channels);
  float zero = 0;
  if (channels < width) kernels.convert(rows.moved(0, channels), {&zero, 0, 0}, count, width - channels);
}

}  // namespace

PanelLayout lay_out_panels(const Kernels& kernels, int64_t groups, int64_t taps, int64_t depth,
                           int64_t channels) {
  PanelLayout layout;
  for (int64_t group = 0; group < groups; ++group) {
    // Panels of even width, because a narrow one loads more per multiply-add.
    int64_t vectors_left = divide_up(channels, kernels.lanes);
    int64_t channel = 0;
    for (int64_t left = divide_up(vectors_left, kernels.panel_vectors); left > 0; --left) {
      const int64_t vectors = divide_up(vectors_left, left);
      const int64_t width = vectors * kernels.lanes;
      layout.panels.push_back(
          {group * depth, group * channels + channel, std::min(width, channels - channel), layout.floats});
      layout.floats += taps * depth * width;
      vectors_left -= vectors;
      channel += width;
    }
  }
  return layout;
}

void pack_panel(const Kernels& kernels, const Panel& panel, void* packed, Format format, const Line& weights,
                int64_t terms) {
  pack_rows(kernels, static_cast<std::byte*>(packed) + panel.offset * bytes_of(format),
            width_of(kernels, panel), weights, terms, panel.channels, format);
}

void pack_filters(const Kernels& kernels, const Panel& panel, float* packed, const float* filters,
                  int64_t depth, int64_t taps) {
  const Line terms{const_cast<float*>(filters), 1, depth * taps};
  if (taps == 1) return pack_panel(kernels, panel, packed, Format::kFloat, terms, depth);
  // Transposing first, and then moving whole rows, keeps both steps in vectors.
  const int64_t width = width_of(kernels, panel);
  std::vector<float> rows(depth * taps * width);
  pack_rows(kernels, rows.data(), width, terms, depth * taps, panel.channels);
  for (int64_t tap = 0; tap < taps; ++tap) {
    kernels.copy({packed + panel.offset + tap * depth * width, width, 1},
                 {&rows[tap * width], taps * width, 1}, depth, width);
  }
}

void pack_winograd(const Kernels& kernels, const Panel& panel, float* packed, const float* filters,
                   int64_t depth) {
  constexpr int64_t kTaps = 9;
  const int64_t floats = depth * width_of(kernels, panel);
  std::vector<float> direct(kTaps * floats);
  pack_filters(kernels, {.channels = panel.channels}, direct.data(), filters, depth, kTaps);
  kernels.winograd_weights(packed + panel.offset, direct.data(), floats);
}

void pack_depthwise(const Kernels& kernels, float* packed, const float* weights, int64_t channels,
                    int64_t taps) {
  for (int64_t c = 0; c < channels; c += kernels.lanes) {
    pack_rows(kernels, packed + c * taps, kernels.lanes, {const_cast<float*>(weights) + c * taps, 1, taps},
              taps, std::min<int64_t>(kernels.lanes, channels - c));
  }
}

}  // namespace samebit::kernels
