#pragma once

#include <limits>

#include "kernels/float/tile.hpp"
#include "kernels/int8.hpp"

/// The inner loops of the int8 matrix product, over a set `D` of integer dot products. `WordDots` shows what
/// such a set has. Sums are int32, and are held as the bits of float lanes.
namespace samebit::kernels {

template <class S, int kPixels, int kVectors>
SAMEBIT_INLINE void start_from(Tile<S, kPixels, kVectors>& tile, const int32_t* start) {
  tile.clear();
  tile.update([&](auto, int, int v)
                  SAMEBIT_INLINE_LAMBDA { return S::from_bits(S::load(start + v * S::kLanes)); });
}

/// For the sets whose instruction multiplies the terms in each 32-bit word, and adds their products to a
/// lane. `Word::dot` is that instruction.
template <class Lanes, class Word>
struct WordDots : Word {
  using S = Lanes;
  static constexpr int kTermBytes = Word::kTermBytes;
  static constexpr int kGroup = 4 / kTermBytes;
  static constexpr int kTurn = kGroup;
  static constexpr bool kIsSigned = false;
  static constexpr int kPanelVectors = kHasWideTiles<S> ? 4 : 2;
  static constexpr int tile_pixels(int vectors) {
    return S::kLanes == 1 ? 4 : vectors == kPanelVectors ? 6 : 8;
  }

  /// Sets the sums to `start` plus the products of all the runs from each pixel's source, which `weights` has
  /// in order.
  template <int kPixels, int kVectors>
  SAMEBIT_INLINE static void add_products(Tile<S, kPixels, kVectors>& tile, const Int8Conv& conv,
                                          const std::byte* const* sources, int64_t offset,
                                          const std::byte* weights, const int32_t* start,
                                          Lookahead::Stream& ahead) {
    start_from(tile, start);
    const std::byte* input[kPixels];
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) input[p] = sources[p];
    for (const TermRun* run = conv.runs; run != conv.runs_end; ++run) {
      int64_t k = offset + run->offset;
      const int64_t end = k + run->length;
      do {
        typename S::V row[kVectors];
        SAMEBIT_UNROLL
        for (int v = 0; v < kVectors; ++v)
          std::memcpy(static_cast<void*>(&row[v]), weights + v * sizeof row[v], sizeof row[v]);
        SAMEBIT_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          float word = 0;
          std::memcpy(&word, input[p] + k, sizeof word);
          const typename S::V terms(word);
          SAMEBIT_UNROLL
          for (int v = 0; v < kVectors; ++v) tile.sums[p][v] = Word::dot(tile.sums[p][v], terms, row[v]);
        }
        weights += sizeof row;
        ahead.fetch();
      } while ((k += 4) != end);
    }
  }
};

/// Neighbouring pixels of the output.
struct PixelBlock {
  const std::byte* const* sources;  ///< Of each pixel's first tap.
  int32_t* input_sums;              ///< If the weights have offsets.
  int64_t pixels;
  int64_t offset;  ///< Of the group's channels, in bytes.
  Lookahead& lookahead;
};

/// Sets the sums of the inputs of the pixels from `at` on, for as many whole tiles as there are.
template <class D, int kPixels>
[[gnu::noinline]] void sum_inputs(const Int8Conv& conv, const PixelBlock& block, int64_t at) {
  using S = typename D::S;
  Lookahead::Stream ahead = block.lookahead.take(0, conv.weights);
  for (; at + kPixels <= block.pixels; at += kPixels) {
    static constexpr int32_t kZeros[kMaxLanes] = {};
    Tile<S, kPixels, 1> tile;
    D::add_products(tile, conv, block.sources + at, block.offset, conv.weights, kZeros, ahead);
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p)
      std::memcpy(&block.input_sums[at + p], &tile.sums[p][0], sizeof(int32_t));
  }
}

/// The sums become floats in the same sweep as their scale, and as a clamp or the bytes that follow at once.
/// Returns the next post-op, or null if the tile has been stored.
template <class S, int kPixels, int kVectors>
SAMEBIT_INLINE const PostOp* scale_int8_tile(Tile<S, kPixels, kVectors>& tile, const Finish<S>& finish,
                                             const Destination& to, Partial<S> last, const auto& to_float) {
  using V = typename S::V;
  const PostOp* next = finish.epilogue.post_ops;
  if (next == finish.end) {
    // No NaN can arise here. So an addition can round, where conversions are slow, and leave the bytes in the
    // low bits.
    constexpr bool kAdds = MultipliesByLane<S>;
    tile.scale_to_bytes(finish.epilogue.bytes, to.channel, to_float,
                        [](V x) SAMEBIT_INLINE_LAMBDA { return kAdds ? x + V(0x1.8p23F) : x; });
    if constexpr (S::kFreeParts) {
      tile.store_as_bytes(to, last);
    } else if constexpr (kAdds) {
      tile.store_packed(to, [](const V(&row)[4]) SAMEBIT_INLINE_LAMBDA { return S::low_bytes(row); });
    } else {
      tile.store_as_bytes(to, Whole<S>{});
    }
    return nullptr;
  }
  const float* factor = static_cast<const float*>(next->first) + to.channel;
  const float* shift = static_cast<const float*>(next->second) + to.channel;
  const bool clamps = ++next != finish.end && next->kind <= PostOp::Kind::kBetween;
  const V lowest(clamps ? *static_cast<const float*>(next->first) : -std::numeric_limits<float>::infinity());
  if (clamps && next->kind == PostOp::Kind::kBetween) {
    const V highest(*static_cast<const float*>(next->second));
    tile.scale(factor, shift, to_float, [&](V x, int) SAMEBIT_INLINE_LAMBDA {
      return math::bounded_above<S>(math::bounded_below<S>(x, lowest), highest);
    });
  } else {
    tile.scale(factor, shift, to_float,
               [&](V x, int) SAMEBIT_INLINE_LAMBDA { return math::bounded_below<S>(x, lowest); });
  }
  return next + clamps;
}

/// Computes and stores one panel of the same tiles.
template <class D, int kPixels, int kVectors>
[[gnu::noinline]] void int8_microkernel(const Int8Conv& conv, const PixelBlock& block, int64_t at,
                                        const Panel& panel, const Destination& first) {
  using S = typename D::S;
  using V = typename S::V;
  Destination to = first.moved(at, panel.output_channel);
  const Partial<S> last(panel.channels - (kVectors - 1) * S::kLanes);
  const Finish<S> finish(conv.epilogue, to, S::kFreeParts || last.count >= S::kLanes);
  const std::byte* weights = conv.weights + panel.offset;
  const int64_t words = conv.runs == conv.runs_end ? 0 : (conv.runs_end - conv.runs) * conv.runs->length / 4;
  Lookahead::Stream ahead = block.lookahead.take((block.pixels - at) / kPixels * words, weights);
  const auto of_channel = [&](const auto* values, int v)
                              SAMEBIT_INLINE_LAMBDA { return S::load(values + to.channel + v * S::kLanes); };

  for (; at + kPixels <= block.pixels; at += kPixels, to = to.moved(kPixels)) {
    Tile<S, kPixels, kVectors> tile;
    D::add_products(tile, conv, block.sources + at, block.offset, weights, conv.start + to.channel, ahead);
    if constexpr (D::kTermBytes == 1) {
      if (conv.weight_offsets) {
        tile.update_in_turn([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA {
          const typename S::Int inputs(block.input_sums[at + p]);
          return S::from_bits(S::bits(sum) + inputs * of_channel(conv.weight_offsets, v));
        });
      }
    }
    const auto finish_with = [&](const auto& to_float) SAMEBIT_INLINE_LAMBDA -> const PostOp* {
      if (kPixels > 1 && __builtin_expect(finish.is_inline, true))
        return scale_int8_tile(tile, finish, to, last, to_float);
      tile.update([&](V sum, int, int) SAMEBIT_INLINE_LAMBDA { return to_float(sum); });
      tile.finish_in_memory(conv.epilogue, to, panel.channels);
      return nullptr;
    };
    const PostOp* next = nullptr;
    if (MultipliesByLane<S> && conv.starts_at_origin) {
      next = finish_with([](V sum) SAMEBIT_INLINE_LAMBDA { return sum - V(Int8Conv::kSumOrigin); });
    } else {
      next = finish_with([](V sum) SAMEBIT_INLINE_LAMBDA { return S::to_float(S::bits(sum)); });
    }
    if (next) tile.template apply_from<false, true>(next, finish, to, last);
  }
}

/// Calls run.operator()<kPixels>(at) to cover the block. A ragged end takes a tile that reaches back over
/// pixels already done, if there are enough.
template <int kFull, class Run>
SAMEBIT_INLINE void cover_with_tiles(int64_t pixels, const Run& run) {
  const int64_t left = pixels % kFull;
  if (pixels >= kFull) run.template operator()<kFull>(0);
  if (left > 1 && pixels >= kFull) return run.template operator()<kFull>(pixels - kFull);
  if (left > 0) run.template operator()<1>(pixels - left);
}

template <class D, int kVectors = D::kPanelVectors>
SAMEBIT_INLINE void sweep_int8_panel(const Int8Conv& conv, const PixelBlock& block, const Panel& panel,
                                     const Destination& to) {
  if constexpr (kVectors > 1) {
    if (panel.channels <= (kVectors - 1) * D::S::kLanes)
      return sweep_int8_panel<D, kVectors - 1>(conv, block, panel, to);
  }
  cover_with_tiles<D::tile_pixels(kVectors)>(
      block.pixels, [&]<int kPixels>(int64_t at) SAMEBIT_INLINE_LAMBDA {
        int8_microkernel<D, kPixels, kVectors>(conv, block, at, panel, to);
      });
}

}  // namespace samebit::kernels
