#pragma once

#include "kernels/float/gemm_microkernels.hpp"
#include "kernels/neon/lane_tile.hpp"

/// The inner loops of a matrix product on NEON, in fp32 and in fp16-math.
namespace samebit::kernels {

/// In half_blocks.hpp, which only the unit for native fp16-math includes.
template <class S, int kPixels, int kVectors>
SAMEBIT_INLINE void add_half_blocks(Tile<S, kPixels, kVectors>& totals, const void* const* input,
                                    const TermCursor<kPixels>& at, int64_t count, const int64_t (&sizes)[2]);

/// Takes one tile through the entries of the indirection buffer, a block at a time. In fp32 all the terms are
/// one block.
template <class S, int kPixels, int kVectors>
class BlockWalk {
 public:
  SAMEBIT_INLINE BlockWalk(const TileSpan& span, const void* weights, int64_t block, int64_t (&sizes)[2])
      : first_(span.entries),
        end_(span.entries_end),
        weights_(static_cast<const std::byte*>(weights)),
        block_(block),
        sizes_(sizes) {
    at_.ahead = span.lookahead.take(span.tiles * (span.terms / S::kLanes), weights);
    sizes[0] = block;
    sizes[1] = at_.ahead.step;
  }

  /// `offset` is that of the tile's input, in bytes.
  SAMEBIT_INLINE void begin(int64_t offset) {
    entry_ = first_;
    offset_ = offset;
    open();
  }

  /// Returns whether another block follows.
  SAMEBIT_INLINE bool sum_block(LaneTile<S, kPixels, kVectors>& tile) {
    int64_t count = tile.start(at_, take());
    while (true) {
      tile.extend(at_, count);
      if (HalfMath<S> && left_ > 0) return true;
      if (++entry_ == end_) return false;
      open();
      if (HalfMath<S> && entry_->starts_block) return true;
      count = take();
    }
  }

  /// Adds the blocks after the first to fp16 totals. None of them may span several entries.
  SAMEBIT_INLINE void add_later_blocks(LaneTile<S, kPixels, kVectors>& totals) {
    while (true) {
      if constexpr (kPixels == tile_pixels<S>(kVectors)) {
        add_half_blocks<S, kPixels, kVectors>(totals, entry_->input, at_, left_, sizes_);
        at_.ahead.address += at_.ahead.step * (left_ >> 3);
      } else {
        do {
          LaneTile<S, kPixels, kVectors> block;
          block.extend(at_, block.start(at_, take()));
          totals.update([&](auto total, int p, int v)
                            SAMEBIT_INLINE_LAMBDA { return total + block.sums[p][v]; });
        } while (left_ > 0);
      }
      if (++entry_ == end_) return;
      open();
    }
  }

 private:
  SAMEBIT_INLINE void open() {
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) at_.input[p] = static_cast<const std::byte*>(entry_->input[p]);
    at_.offset = offset_;
    at_.weights = weights_ + entry_->first_term * kVectors * sizeof(typename S::V);
    left_ = entry_->length;
  }

  SAMEBIT_INLINE int64_t take() {
    const int64_t count = HalfMath<S> ? std::min(left_, block_) : left_;
    left_ -= count;
    return count;
  }

  const Indirection *first_, *end_, *entry_ = nullptr;
  const std::byte* weights_;
  int64_t block_;
  const int64_t (&sizes_)[2];  ///< For `add_half_blocks`, apart so that the rest can stay in registers.
  int64_t offset_ = 0;
  int64_t left_ = 0;  ///< Of the entry's terms.
  TermCursor<kPixels> at_;
};

/// Computes and stores the tiles of a span. The totals can stay in registers if they are fp16, and only the
/// first block spans several entries.
template <class S, int kPixels, int kVectors, bool kTotalsInMemory>
[[gnu::noinline]] void lane_microkernel(const TileSpan& span, const void* weights, const Conv& conv,
                                        const Destination& start, int64_t channels) {
  int64_t sizes[2];
  BlockWalk<S, kPixels, kVectors> walk(span, weights, conv.blocks.length, sizes);
  Destination to = start;
  const Finish<S> finish(conv.epilogue, to);
  const Partial<S> last(channels - (kVectors - 1) * S::kLanes);
  const int64_t step = span.input_step * int64_t{sizeof(typename S::Element)};
  for (int64_t left = span.tiles, offset = 0; left > 0; --left, offset += step, to = to.moved(kPixels)) {
    LaneTile<S, kPixels, kVectors> tile;
    walk.begin(offset);
    if constexpr (kTotalsInMemory) {
      BlockSums<S, kPixels, kVectors> sums(conv.epilogue.in_halves);
      for (bool more = true; more; sums.add(tile)) more = walk.sum_block(tile);
      sums.finish(conv.epilogue, to, channels);
    } else {
      const bool has_more = walk.sum_block(tile);
      if constexpr (HalfMath<S>) {
        if (has_more) walk.add_later_blocks(tile);
      }
      tile.finish(finish, to, last);
    }
  }
}

}  // namespace samebit::kernels
