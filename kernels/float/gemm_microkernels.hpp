#pragma once

#include "kernels/float/half_math.hpp"
#include "kernels/float/panel_weights.hpp"

/// The inner loops of a matrix product. A tile holds a few pixels by a panel of output channels; for each
/// term of the dot products it broadcasts one input per pixel and loads one row of packed weights.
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
  return std::min(Indirection::kMaxPixels, room / 2 * 2);
}

/// Consecutive tiles that share their entries of the indirection buffer, each `input_step` elements further
/// along the input.
struct TileSpan {
  const Indirection* entries;
  const Indirection* entries_end;
  int64_t tiles;
  int64_t input_step;
  int64_t terms;  ///< Of a whole dot product.
  Lookahead& lookahead;
};

/// A dot product this long hides a trip to memory for the tile's destination, and the cost of asking for it.
inline constexpr int64_t kLongDotProduct = 48;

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

/// Computes and stores the tiles of a span. With kTogether = 2, it takes the tiles in pairs, which share the
/// registers that hold their addresses.
template <class S, int kPixels, int kVectors, int kTogether>
[[gnu::noinline]] void gemm_microkernel(const TileSpan& span, PanelWeights weights, const Conv& conv,
                                        const Destination& start, int64_t channels) {
  Destination to = start;
  const Partial<S> last(channels - (kVectors - 1) * S::kLanes);
  for (int64_t t = 0; t + kTogether <= span.tiles; t += kTogether, to = to.moved(kTogether * kPixels)) {
    Tile<S, kTogether * kPixels, kVectors> tile;
    tile.clear();
    if (kVectors > 1 && span.terms >= kLongDotProduct) tile.prefetch(to);
    uintptr_t ahead = span.lookahead.take(span.terms / kTermsPerTurn<S>, weights.data);
    with_element(weights.format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
      const auto* panel = static_cast<const T*>(weights.data);
      for (const Indirection* entry = span.entries; entry != span.entries_end; ++entry) {
        const float* input[kPixels];
        SAMEBIT_UNROLL
        for (int p = 0; p < kPixels; ++p) input[p] = static_cast<const float*>(entry->input[p]);
        const int64_t k = t * span.input_step;
        ahead = add_terms(tile, input, panel + entry->first_term * kVectors * S::kLanes, k, k + entry->length,
                          span.input_step, ahead);
      }
    });
    tile.finish(conv.epilogue, to, last);
  }
}

/// The same tiles in fp16-math. A block may span several entries, and an entry several blocks.
template <class S, int kPixels, int kVectors>
[[gnu::noinline]] void half_math_microkernel(const TileSpan& span, const Half* weights, const Conv& conv,
                                             Destination to, int64_t channels) {
  using Element = typename S::Element;
  for (int64_t t = 0; t < span.tiles; ++t, to = to.moved(kPixels)) {
    Tile<S, kPixels, kVectors> tile;
    tile.clear();
    BlockSums<S, kPixels, kVectors> sums;
    int64_t group_end = 0;
    int64_t block_end = 0;
    for (const Indirection* entry = span.entries; entry != span.entries_end; ++entry) {
      const Element* input[kPixels];
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p) input[p] = static_cast<const Element*>(entry->input[p]);
      const Half* row = weights + entry->first_term * kVectors * S::kLanes;
      int64_t k = t * span.input_step;
      for (int64_t term = entry->first_term, end = term + entry->length; term < end;) {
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

}  // namespace samebit::kernels
