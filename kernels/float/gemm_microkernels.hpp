#pragma once

#include "kernels/float/half_math.hpp"
#include "kernels/float/panel_weights.hpp"

/// The inner loops of a matrix product. A tile holds a few pixels by a panel of output channels; for each
/// term of the dot products it broadcasts one input per pixel and loads one row of packed weights.
namespace samebit::kernels {

/// Emulation is bound by its arithmetic with any tile, so it takes the one that is least code. Native
/// fp16-math keeps a second tile for its totals.
template <class S>
inline constexpr int kPanelVectors = kIsEmulated<S>                            ? 1
                                     : HalfMath<S> || S::kRegisters < 16       ? 2
                                     : kHasWideTiles<S> || MultipliesByLane<S> ? 4
                                                                               : 3;

/// As many as leave registers for the weights and the inputs. Beyond eight, x86 runs out of registers for the
/// pixels' addresses; eight sums also just cover the latency of two multiply-add units.
template <class S>
constexpr int tile_pixels(int vectors) {
  const int room = MultipliesByLane<S> ? (S::kRegisters - 2) / (vectors * (HalfMath<S> ? 2 : 1) + 1)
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

/// Adds most of `count` terms from each pixel's `start`, and moves `row` past their weights. Returns how
/// many.
template <class S, int kPixels, int kVectors>
SAMEBIT_INLINE int64_t add_terms_by_fours(Tile<S, kPixels, kVectors>& tile, const float*& row, int64_t count,
                                          const auto& start) {
  constexpr int kTurn = 4;
  const float* at[kPixels];
  SAMEBIT_UNROLL
  for (int p = 0; p < kPixels; ++p) at[p] = start(p);
  const int64_t terms = count & -kTurn;
  for (const float* last = row + terms * kVectors * S::kLanes; row != last;) {
    SAMEBIT_UNROLL
    for (int i = 0; i < kTurn; ++i, row += kVectors * S::kLanes) {
      typename S::V weights[kVectors], factor;
      SAMEBIT_UNROLL
      for (int v = 0; v < kVectors; ++v) weights[v] = S::settled(S::load(row + v * S::kLanes));
      tile.update([&](typename S::V sum, int p, int v) SAMEBIT_INLINE_LAMBDA {
        if (v == 0) factor = at[p][i];
        return S::settled(S::fma(factor, weights[v], sum));
      });
    }
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) at[p] += kTurn;
  }
  return terms;
}

/// Adds terms [k, end) of each pixel's `input` to a tile. A tile with twice as many pixels as there are
/// inputs finds the rest `step` further on.
template <class S, int kTilePixels, int kVectors, int kPixels>
SAMEBIT_INLINE void add_terms(Tile<S, kTilePixels, kVectors>& tile, const float* (&input)[kPixels],
                              const auto* row, int64_t k, int64_t end, int64_t step,
                              Lookahead::Stream& ahead) {
  if constexpr (AddsOnlyConstants<S> && std::is_same_v<decltype(row), const float*>)
    k += add_terms_by_fours(tile, row, end - k, [&](int p) SAMEBIT_INLINE_LAMBDA { return input[p] + k; });
  int64_t next_k = k + step;
  if (k == end) return;
  do {
    tile.add_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA -> const float& {
      return input[p % kPixels][p < kPixels ? k : next_k];
    });
    row += kVectors * S::kLanes;
    ahead.fetch();
    ++next_k;
    if constexpr (kTilePixels > kPixels) next_k = opaque(next_k);  // One register, not eight more pointers.
  } while (++k != end);
}

/// Computes and stores the tiles of a span. With kTogether = 2, it takes the tiles in pairs, which share the
/// registers that hold their addresses.
template <class S, int kPixels, int kVectors, int kTogether>
[[gnu::noinline]] void gemm_microkernel(const TileSpan& span, PanelWeights weights, const Conv& conv,
                                        const Destination& start, int64_t channels) {
  Destination to = start;
  const Finish<S> finish(conv.epilogue, to);
  const Partial<S> last(channels - (kVectors - 1) * S::kLanes);
  Lookahead::Stream ahead = span.lookahead.take(span.tiles / kTogether * span.terms, weights.data);
  for (int64_t t = 0; t + kTogether <= span.tiles; t += kTogether, to = to.moved(kTogether * kPixels)) {
    Tile<S, kTogether * kPixels, kVectors> tile;
    tile.clear();
    if (kVectors > 1 && span.terms >= kLongDotProduct) tile.prefetch(to);
    // NEON comes here only for weights that it widens in registers, and that takes the least code.
    with_element(MultipliesByLane<S> ? Format::kHalf : weights.format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
      const auto* panel = static_cast<const T*>(weights.data);
      for (const Indirection* entry = span.entries; entry != span.entries_end; ++entry) {
        const float* input[kPixels];
        SAMEBIT_UNROLL
        for (int p = 0; p < kPixels; ++p) input[p] = static_cast<const float*>(entry->input[p]);
        const int64_t k = t * span.input_step;
        add_terms(tile, input, panel + entry->first_term * kVectors * S::kLanes, k, k + entry->length,
                  span.input_step, ahead);
      }
    });
    MultipliesByLane<S> || S::kLanes == 1 ? tile.finish_in_memory(conv.epilogue, to, channels)
                                          : tile.finish(finish, to, last);
  }
}

/// The same tiles in emulated fp16-math. A block may span several entries, and an entry several blocks.
template <class S, int kPixels, int kVectors>
[[gnu::noinline]] void emulated_microkernel(const TileSpan& span, const Half* weights, const Conv& conv,
                                            Destination to, int64_t channels) {
  for (int64_t t = 0; t < span.tiles; ++t, to = to.moved(kPixels)) {
    Tile<S, kPixels, kVectors> tile;
    tile.clear();
    BlockSums<S, kPixels, kVectors> sums(conv.epilogue.in_halves);
    for (const Indirection* entry = span.entries; entry != span.entries_end; ++entry) {
      const Half* row = weights + entry->first_term * kVectors * S::kLanes;
      int64_t next_block = entry->starts_block && entry != span.entries ? 0 : conv.blocks.length;
      for (int64_t k = 0; k < entry->length; ++k, row += kVectors * S::kLanes) {
        if (k == next_block) {
          sums.add(tile);
          next_block += conv.blocks.length;
        }
        tile.add_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA {
          return static_cast<const float*>(entry->input[p])[t * span.input_step + k];
        });
      }
    }
    sums.add(tile);
    sums.finish(conv.epilogue, to, channels);
  }
}

}  // namespace samebit::kernels
