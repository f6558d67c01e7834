#pragma once

#include "kernels/neon/gemm_microkernel.hpp"

/// Convolution as an indirect GEMM: the microkernels find each tap's input pixels through an indirection
/// buffer, so nothing is copied as in im2col. A plain matrix product is the case of one tap.
namespace samebit::kernels {

/// One panel over a line of output pixels that starts at row `top` and may span several rows. It fills the
/// indirection buffer for each span of tiles, and calls the microkernel.
template <class S, int kVectors>
class PanelSweep {
 public:
  PanelSweep(const Conv& conv, PanelWeights weights, const ConvImages& images, const Panel& panel,
             int64_t top, bool pointwise, Indirection* entries)
      : conv_(conv),
        input_(images.input),
        lookahead_(*images.lookahead),
        panel_(panel),
        weights_(weights),
        pixel_bytes_(input_.pixel_stride * bytes_of(input_.format)),
        channel_bytes_(panel.input_channel * bytes_of(input_.format)),
        to_(destination_of(images, top).moved(0, panel.output_channel)),
        top_(top),
        pointwise_(pointwise),
        entries_(entries) {}

  /// A ragged end is covered by a tile that reaches back over pixels already done, if there are enough.
  void run(Range pixels) const {
    int64_t at = pixels.begin;
    while (pixels.end - at >= kFull) at += run_tiles<kFull>(at, pixels.end);
    while (at < pixels.end) {
      const int64_t left = pixels.end - at;
      if (left > kHalf && pixels.end >= kFull) {
        at += run_tiles<kFull>(pixels.end - kFull, pixels.end);
      } else if (left > 1 && pixels.end >= kHalf) {
        at += run_tiles<kHalf>(std::min(at, pixels.end - kHalf), pixels.end);
      } else {
        at += run_tiles<1>(at, pixels.end);
      }
    }
  }

 private:
  static constexpr int kFull = tile_pixels<S>(kVectors);
  static constexpr int kHalf = kFull / 2;

  /// Runs at least one tile from pixel `at`, and returns the number of pixels done.
  template <int kPixels>
  int64_t run_tiles(int64_t at, int64_t end) const {
    const int64_t step = conv_.x.stride * pixel_bytes_;
    TileSpan span{.entries = entries_,
                  .entries_end = entries_ + 1,
                  .tiles = (end - at) / kPixels,
                  .input_step = kPixels * conv_.x.stride * input_.pixel_stride,
                  .terms = conv_.y.taps * conv_.x.taps * conv_.depth,
                  .lookahead = lookahead_};
    [[maybe_unused]] bool later_blocks_are_whole = true;
    if (pointwise_) {
      set_entry(*entries_, input_.address(top_) + at * step, step, 0, conv_.depth);
    } else {
      const int64_t y = top_ + at / conv_.x.output;
      const int64_t x = at % conv_.x.output;
      const int64_t even_tiles = even_pixels(x) / kPixels;
      span.tiles = std::clamp<int64_t>(even_tiles, 1, span.tiles);
      span.entries_end = even_tiles > 0 ? even_entries(y, x, step) : ragged_entries(y, x, kPixels);
      if constexpr (HalfMath<S>) later_blocks_are_whole = mark_blocks(span.entries_end);
    }
    if constexpr (kPixels == kFull && kVectors == 1 && kHasWideTiles<S> && !HalfMath<S>) {
      // Eight sums only just cover the latency of the multiply-adds, and lose every cycle that a load is
      // late.
      if (span.tiles > 1) {
        gemm_microkernel<S, kPixels, kVectors, 2>(span, weights_, conv_, to_.moved(at), panel_.channels);
        return span.tiles / 2 * 2 * kPixels;
      }
    }
    const Destination to = to_.moved(at);
    if constexpr (kIsEmulated<S>) {
      emulated_microkernel<S, kPixels, kVectors>(span, static_cast<const Half*>(weights_.data), conv_, to,
                                                 panel_.channels);
    } else if constexpr (HalfMath<S>) {
      (conv_.epilogue.in_halves && later_blocks_are_whole
           ? lane_microkernel<S, kPixels, kVectors, false>
           : lane_microkernel<S, kPixels, kVectors, true>)(span, weights_.data, conv_, to, panel_.channels);
    } else if (!MultipliesByLane<S> || (kHasHalves && weights_.format == Format::kHalf)) {
      gemm_microkernel<S, kPixels, kVectors, 1>(span, weights_, conv_, to, panel_.channels);
    } else if constexpr (MultipliesByLane<S>) {
      lane_microkernel<S, kPixels, kVectors, false>(span, weights_.data, conv_, to, panel_.channels);
    }
    return span.tiles * kPixels;
  }

  void set_entry(Indirection& entry, const std::byte* first, int64_t step, int64_t first_term,
                 int64_t length) const {
    SAMEBIT_UNROLL
    for (int p = 0; p < kFull; ++p) entry.input[p] = first + channel_bytes_ + p * step;
    entry.first_term = first_term;
    entry.length = length;
    entry.starts_block = true;
  }

  /// Returns whether each block after the first lies within one entry.
  bool mark_blocks(const Indirection* end) const {
    int64_t group_end = 0;
    bool is_in_first = true, are_whole = true;
    for (Indirection* entry = entries_; entry != end; ++entry) {
      entry->starts_block = entry->first_term >= group_end;
      is_in_first = entry == entries_ || (is_in_first && !entry->starts_block);
      are_whole = are_whole && (is_in_first || entry->starts_block);
      while (entry->length > 0 && entry->first_term >= group_end) group_end += conv_.blocks.group;
    }
    return are_whole;
  }

  SAMEBIT_INLINE int64_t row_of(int64_t y, int64_t tap) const {
    return y * conv_.y.stride - conv_.y.pad + (conv_.tap_rows ? conv_.tap_rows[tap] : tap * conv_.y.dilation);
  }

  /// How many pixels from column `x` on have the same taps inside the input.
  int64_t even_pixels(int64_t x) const {
    const Axis& axis = conv_.x;
    int64_t reach = (axis.output - x) * axis.stride;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t column = x * axis.stride - axis.pad + tap * axis.dilation;
      if (column < axis.input) reach = std::min(reach, column < 0 ? -column : axis.input - column);
    }
    return axis.stride == 1 ? reach : (reach + axis.stride - 1) / axis.stride;
  }

  /// Leaves out padded taps, and joins taps that are adjacent in memory unless a short block ends between
  /// them. There is always one entry.
  Indirection* even_entries(int64_t y, int64_t x, int64_t step) const {
    const bool adjacent =
        conv_.x.dilation * input_.pixel_stride == conv_.depth &&
        (!HalfMath<S> || conv_.blocks.group > conv_.depth || conv_.depth % conv_.blocks.length == 0);
    Indirection* entry = entries_;
    for (int64_t ky = 0; ky < conv_.y.taps; ++ky) {
      const int64_t row = row_of(y, ky);
      if (!is_inside(row, conv_.y.input)) continue;
      const std::byte* pixels = input_.address(row);
      const Indirection* row_start = entry;
      for (int64_t kx = 0; kx < conv_.x.taps; ++kx) {
        const int64_t column = x * conv_.x.stride - conv_.x.pad + kx * conv_.x.dilation;
        if (!is_inside(column, conv_.x.input)) continue;
        if (adjacent && entry != row_start) {
          entry[-1].length += conv_.depth;
        } else {
          set_entry(*entry++, pixels + column * pixel_bytes_, step, (ky * conv_.x.taps + kx) * conv_.depth,
                    conv_.depth);
        }
      }
    }
    if (entry == entries_) set_entry(*entry++, input_.address(0), 0, 0, 0);
    return entry;
  }

  /// For a tile that crosses a border or the end of a row: one entry per tap, with zeros for the padding.
  Indirection* ragged_entries(int64_t y, int64_t x, int pixels) const {
    const Axis across = conv_.x;
    const void* zeros = conv_.zeros;
    const int64_t pixel_bytes = pixel_bytes_;
    for (int p = 0; p < pixels; ++y, x = 0) {
      const int count = static_cast<int>(std::min<int64_t>(pixels - p, across.output - x));
      Indirection* entry = entries_;
      for (int64_t ky = 0; ky < conv_.y.taps; ++ky) {
        const int64_t row = row_of(y, ky);
        const bool inside = is_inside(row, conv_.y.input);
        const std::byte* line = inside ? input_.address(row) + channel_bytes_ : nullptr;
        const int64_t width = inside ? across.input : 0;
        for (int64_t kx = 0; kx < across.taps; ++kx, ++entry) {
          int64_t column = x * across.stride - across.pad + kx * across.dilation;
          for (int i = 0; i < count; ++i, column += across.stride) {
            entry->input[p + i] = is_inside(column, width) ? line + column * pixel_bytes : zeros;
          }
        }
      }
      p += count;
    }
    const int64_t taps = conv_.y.taps * across.taps;
    for (int64_t tap = 0; tap < taps; ++tap) {
      entries_[tap].first_term = tap * conv_.depth;
      entries_[tap].length = conv_.depth;
    }
    if (taps == 0) set_entry(*entries_, input_.address(0), 0, 0, 0);
    return entries_ + std::max<int64_t>(taps, 1);
  }

  const Conv& conv_;
  const Image& input_;
  Lookahead& lookahead_;
  const Panel& panel_;
  PanelWeights weights_;
  int64_t pixel_bytes_, channel_bytes_;  ///< In the input: between pixels, and before the panel's group.
  Destination to_;
  int64_t top_;
  bool pointwise_;
  Indirection* entries_;
};

template <class S, int kVectors = kPanelVectors<S>>
SAMEBIT_INLINE void sweep_panel(const Conv& conv, PanelWeights weights, const ConvImages& images,
                                const Panel& panel, int64_t top, bool pointwise, Range pixels,
                                Indirection* entries) {
  if constexpr (kVectors > 1) {
    if (panel.channels <= (kVectors - 1) * S::kLanes) {
      return sweep_panel<S, kVectors - 1>(conv, weights, images, panel, top, pointwise, pixels, entries);
    }
  }
  PanelSweep<S, kVectors>(conv, weights, images, panel, top, pointwise, entries).run(pixels);
}

/// How many pixels all panels pass over before the next ones: few enough to stay in L1 where the weights
/// fit beside them, and otherwise enough to repay fetching or widening each panel while they stay in L2.
SAMEBIT_INLINE int64_t block_pixels(const Conv& conv, int64_t output_channels) {
  constexpr int64_t kEveryTile = 24;  // A multiple of each tile's pixels.
  constexpr int64_t kSmallWeights = 6 << 10;
  const int64_t weights = conv.y.taps * conv.x.taps * conv.depth * output_channels;
  const int64_t floats = weights <= kSmallWeights ? 4 << 10 : 48 << 10;
  return std::max<int64_t>(floats / conv.depth / kEveryTile, conv.widens_panels ? 8 : 2) * kEveryTile;
}

template <class S>
void igemm(const Conv& conv, const void* weights, const ConvImages& images, Range rows, Range panels,
           Indirection* scratch) {
  const bool pointwise = conv.y.is_pointwise() && conv.x.is_pointwise();
  const int64_t width = conv.x.output;
  const int64_t terms = conv.y.taps * conv.x.taps * conv.depth;
  const size_t weight_size = bytes_of(conv.weight_format);
  const bool large_weights = conv.panels[panels.end - 1].offset * weight_size > Lookahead::kNextWeightBytes;
  const int64_t block =
      panels.size() == 1 ? INT64_MAX / 2 : block_pixels(conv, panels.size() * conv.panels[0].channels);

  for (int64_t top = rows.begin, bottom = 0; top < rows.end; top = bottom) {
    bottom = images.output.line_end(top, rows.end, width);
    if (images.addend.data) bottom = images.addend.line_end(top, bottom, width);
    if (pointwise) bottom = images.input.line_end(top, bottom, width);
    const int64_t count = (bottom - top) * width;
    for (Range pixels; pixels.end < count;) {
      pixels = {pixels.end, count - pixels.end < block + block / 2 ? count : pixels.end + block};
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        if (pixels.begin == 0 && panel + 1 < panels.end && large_weights) {
          const Panel& next = conv.panels[panel + 1];
          images.lookahead->put_first(weights_of(conv, weights, next).data,
                                      terms * round_up(next.channels, S::kLanes) * weight_size);
        }
        PanelWeights own = weights_of(conv, weights, conv.panels[panel]);
        if (kHasHalves && !HalfMath<S> && conv.widens_panels && pixels.size() > Conv::kFewPixels)
          own = widen_panel<WideOf<S>>(conv, own, conv.panels[panel], scratch);
        sweep_panel<S>(conv, own, images, conv.panels[panel], top, pointwise, pixels, scratch);
      }
    }
  }
}

}  // namespace samebit::kernels
