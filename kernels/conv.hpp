#pragma once

#include "kernels/half_math.hpp"

/// Convolution as a matrix product. A tile holds a few pixels by a panel of output channels; for each term
/// of the chain it broadcasts one input per pixel and loads one row of weights.
namespace samebit::kernels {

/// Emulation is bound by its arithmetic with any tile, so it takes the one that is least code.
template <class S>
inline constexpr int kPanelVectors = kIsEmulated<S>     ? 1
                                     : kHasWideTiles<S> ? 4
                                                        : 3;

/// As many as leave registers for a row of weights and the inputs. Beyond eight, x86 runs out of registers
/// for the pixels' addresses; eight sums also just cover the latency of two multiply-add units.
template <class S>
constexpr int tile_pixels(int vectors) {
  const int room = MultipliesByLane<S> ? (S::kRegisters - vectors) / (vectors + 1)
                                       : (S::kRegisters - 1 - vectors) / vectors;
  return std::min(Run::kMaxPixels, room / 2 * 2);
}

/// Consecutive tiles that share their runs, each `input_step` elements further along the input.
struct Stretch {
  const Run* runs;
  const Run* runs_end;
  int64_t tiles;
  int64_t input_step;
  int64_t terms;  ///< Of a whole chain.
  Lookahead& lookahead;
};

struct PanelWeights {
  const void* data;
  Format format;
};

/// The same tiles in fp16-math. A block may span several runs, and a run several blocks.
template <class S, int kPixels, int kVectors>
[[gnu::noinline]] void multiply_blocks(const Stretch& stretch, const Half* weights, const Conv& conv,
                                       Destination to, int64_t channels) {
  using Element = typename S::Element;
  for (int64_t t = 0; t < stretch.tiles; ++t, to = to.moved(kPixels)) {
    Tile<S, kPixels, kVectors> tile;
    tile.clear();
    BlockSums<S, kPixels, kVectors> sums;
    int64_t group_end = 0;
    int64_t block_end = 0;
    for (const Run* run = stretch.runs; run != stretch.runs_end; ++run) {
      const Element* input[kPixels];
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) input[p] = static_cast<const Element*>(run->input[p]);
      const Half* row = weights + run->first_term * kVectors * S::kLanes;
      int64_t k = t * stretch.input_step;
      for (int64_t term = run->first_term, end = term + run->length; term < end;) {
        if (block_end > 0 && term >= block_end) sums.add(tile);
        while (term >= block_end) {
          if (block_end == group_end) group_end += conv.blocks.group;
          block_end = std::min(block_end + conv.blocks.length, group_end);
        }
        const int64_t count = std::min(end, block_end) - term;
        const int64_t stop = k + count;
        do {
          tile.add_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA { return input[p][k]; });
          row += kVectors * S::kLanes;
        } while (++k != stop);
        term += count;
      }
    }
    sums.add(tile);
    sums.finish(conv.epilogue, to, channels);
  }
}

/// A chain this long hides a trip to memory for the tile's destination, and the cost of asking for it.
inline constexpr int64_t kLongChain = 48;

/// Adds terms [k, end) of each pixel's `input` to a tile. A tile with twice as many pixels as there are
/// inputs finds the rest `step` further on. Returns where the lookahead goes on.
template <class S, int kTilePixels, int kVectors, int kPixels>
SAMEBIT_INLINE uintptr_t add_terms(Tile<S, kTilePixels, kVectors>& tile, const float* (&input)[kPixels],
                                   const auto* row, int64_t k, int64_t end, int64_t step, uintptr_t ahead) {
  int64_t next_k = k + step;
  if constexpr (MultipliesByLane<S>) {
    for (; k + S::kLanes <= end; k += S::kLanes, row += S::kLanes * kVectors * S::kLanes) {
      tile.add_lane_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA { return input[p] + k; });
      ahead = prefetch_line(ahead);
    }
    if (k == end) return ahead;
  }
  do {
    tile.add_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA -> const float& {
      return input[p % kPixels][p < kPixels ? k : next_k];
    });
    row += kVectors * S::kLanes;
    ahead = prefetch_line(ahead);
    ++next_k;
    if constexpr (kTilePixels > kPixels) next_k = opaque(next_k);  // One register, not eight more pointers.
  } while (++k != end);
  return ahead;
}

/// With kTogether = 2, takes the tiles in pairs, which share the registers that hold their addresses.
template <class S, int kPixels, int kVectors, int kTogether>
[[gnu::noinline]] void multiply_tiles(const Stretch& stretch, PanelWeights weights, const Conv& conv,
                                      const Destination& start, int64_t channels) {
  Destination to = start;
  const Partial<S> last(channels - (kVectors - 1) * S::kLanes);
  for (int64_t t = 0; t + kTogether <= stretch.tiles; t += kTogether, to = to.moved(kTogether * kPixels)) {
    Tile<S, kTogether * kPixels, kVectors> tile;
    tile.clear();
    if (kVectors > 1 && stretch.terms >= kLongChain) tile.prefetch(to);
    uintptr_t ahead = stretch.lookahead.take(stretch.terms / kTermsPerTurn<S>, weights.data);
    const auto multiply = [&](const auto* panel) SAMEBIT_INLINE_LAMBDA {
      for (const Run* run = stretch.runs; run != stretch.runs_end; ++run) {
        const float* input[kPixels];
        SAMEBIT_UNROLL
        for (int p = 0; p < kPixels; ++p) input[p] = static_cast<const float*>(run->input[p]);
        const int64_t k = t * stretch.input_step;
        ahead = add_terms(tile, input, panel + run->first_term * kVectors * S::kLanes, k, k + run->length,
                          stretch.input_step, ahead);
      }
    };
    weights.format == Format::kHalf ? multiply(static_cast<const Half*>(weights.data))
                                    : multiply(static_cast<const float*>(weights.data));
    tile.finish(conv.epilogue, to, last);
  }
}

SAMEBIT_INLINE PanelWeights weights_of(const Conv& conv, const void* weights, const Panel& panel) {
  return {static_cast<const std::byte*>(weights) + panel.offset * bytes_of(conv.weight_format),
          conv.weight_format};
}

/// One panel over a line of output pixels that starts at row `top` and may span several rows.
template <class S, int kVectors>
class ConvSweep {
 public:
  ConvSweep(const Conv& conv, PanelWeights weights, const ConvImages& images, const Panel& panel, int64_t top,
            bool pointwise, Run* runs)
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
        runs_(runs) {}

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
    Stretch stretch{.runs = runs_,
                    .runs_end = runs_ + 1,
                    .tiles = (end - at) / kPixels,
                    .input_step = kPixels * conv_.x.stride * input_.pixel_stride,
                    .terms = conv_.y.taps * conv_.x.taps * conv_.depth,
                    .lookahead = lookahead_};
    if (pointwise_) {
      set_run(*runs_, input_.address(top_) + at * step, step, 0, conv_.depth);
    } else {
      const int64_t y = top_ + at / conv_.x.output;
      const int64_t x = at % conv_.x.output;
      const int64_t even_tiles = even_pixels(x) / kPixels;
      stretch.tiles = std::clamp<int64_t>(even_tiles, 1, stretch.tiles);
      stretch.runs_end = even_tiles > 0 ? even_runs(y, x, step) : ragged_runs(y, x, kPixels);
    }
    if constexpr (kPixels == kFull && kVectors == 1 && kHasWideTiles<S> && !HalfMath<S>) {
      // Eight sums only just cover the latency of the multiply-adds, and lose every cycle that a load is
      // late.
      if (stretch.tiles > 1) {
        multiply_tiles<S, kPixels, kVectors, 2>(stretch, weights_, conv_, to_.moved(at), panel_.channels);
        return stretch.tiles / 2 * 2 * kPixels;
      }
    }
    if constexpr (HalfMath<S>) {
      multiply_blocks<S, kPixels, kVectors>(stretch, static_cast<const Half*>(weights_.data), conv_,
                                            to_.moved(at), panel_.channels);
    } else {
      multiply_tiles<S, kPixels, kVectors, 1>(stretch, weights_, conv_, to_.moved(at), panel_.channels);
    }
    return stretch.tiles * kPixels;
  }

  void set_run(Run& run, const std::byte* first, int64_t step, int64_t first_term, int64_t length) const {
    SAMEBIT_UNROLL
    for (int p = 0; p < kFull; ++p) run.input[p] = first + channel_bytes_ + p * step;
    run.first_term = first_term;
    run.length = length;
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

  /// Leaves out padded taps, and joins taps that are adjacent in memory.
  Run* even_runs(int64_t y, int64_t x, int64_t step) const {
    const bool adjacent = conv_.x.dilation * input_.pixel_stride == conv_.depth;
    Run* run = runs_;
    for (int64_t ky = 0; ky < conv_.y.taps; ++ky) {
      const int64_t row = y * conv_.y.stride - conv_.y.pad + ky * conv_.y.dilation;
      if (!is_inside(row, conv_.y.input)) continue;
      const std::byte* pixels = input_.address(row);
      const Run* row_start = run;
      for (int64_t kx = 0; kx < conv_.x.taps; ++kx) {
        const int64_t column = x * conv_.x.stride - conv_.x.pad + kx * conv_.x.dilation;
        if (!is_inside(column, conv_.x.input)) continue;
        if (adjacent && run != row_start) {
          run[-1].length += conv_.depth;
        } else {
          set_run(*run++, pixels + column * pixel_bytes_, step, (ky * conv_.x.taps + kx) * conv_.depth,
                  conv_.depth);
        }
      }
    }
    return run;
  }

  /// For a tile that crosses a border or the end of a row: one run per tap, with zeros for the padding.
  Run* ragged_runs(int64_t y, int64_t x, int pixels) const {
    const Axis across = conv_.x;
    const void* zeros = conv_.zeros;
    const int64_t pixel_bytes = pixel_bytes_;
    for (int p = 0; p < pixels; ++y, x = 0) {
      const int count = static_cast<int>(std::min<int64_t>(pixels - p, across.output - x));
      Run* run = runs_;
      for (int64_t ky = 0; ky < conv_.y.taps; ++ky) {
        const int64_t row = y * conv_.y.stride - conv_.y.pad + ky * conv_.y.dilation;
        const bool inside = is_inside(row, conv_.y.input);
        const std::byte* line = inside ? input_.address(row) + channel_bytes_ : nullptr;
        const int64_t width = inside ? across.input : 0;
        for (int64_t kx = 0; kx < across.taps; ++kx, ++run) {
          int64_t column = x * across.stride - across.pad + kx * across.dilation;
          for (int i = 0; i < count; ++i, column += across.stride) {
            run->input[p + i] = is_inside(column, width) ? line + column * pixel_bytes : zeros;
          }
        }
      }
      p += count;
    }
    const int64_t taps = conv_.y.taps * across.taps;
    for (int64_t tap = 0; tap < taps; ++tap) {
      runs_[tap].first_term = tap * conv_.depth;
      runs_[tap].length = conv_.depth;
    }
    return runs_ + taps;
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
  Run* runs_;
};

template <class S, int kVectors = kPanelVectors<S>>
SAMEBIT_INLINE void sweep_panel(const Conv& conv, PanelWeights weights, const ConvImages& images,
                                const Panel& panel, int64_t top, bool pointwise, Range pixels, Run* runs) {
  if constexpr (kVectors > 1) {
    if (panel.channels <= (kVectors - 1) * S::kLanes) {
      return sweep_panel<S, kVectors - 1>(conv, weights, images, panel, top, pointwise, pixels, runs);
    }
  }
  ConvSweep<S, kVectors>(conv, weights, images, panel, top, pointwise, runs).run(pixels);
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
void conv(const Conv& conv, const void* weights, const ConvImages& images, Range rows, Range panels,
          Run* scratch) {
  const auto is_pointwise = [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
  };
  const bool pointwise = is_pointwise(conv.y) && is_pointwise(conv.x);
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
        if (!HalfMath<S> && conv.widens_panels && pixels.size() > Conv::kFewPixels) {
          auto* widened = reinterpret_cast<float*>(reinterpret_cast<std::byte*>(scratch) + conv.run_bytes());
          copy_floats<WideOf<S>>(widened, static_cast<const Half*>(own.data),
                                 terms * round_up(conv.panels[panel].channels, S::kLanes));
          own = {widened, Format::kFloat};
        }
        sweep_panel<S>(conv, own, images, conv.panels[panel], top, pointwise, pixels, scratch);
      }
    }
  }
}

}  // namespace samebit::kernels
