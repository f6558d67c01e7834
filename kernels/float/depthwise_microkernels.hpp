#pragma once

#include "kernels/float/half_math.hpp"

/// The inner loops of depthwise convolution. A tile is one vector of channels at a few pixels that are one
/// dilation apart, so each input is loaded once per row of the window and serves all the taps that it is
/// under.
namespace samebit::kernels {

/// What one row of outputs reads and writes.
struct DepthwiseRow {
  const void* input[Depthwise::kMaxRows];  ///< The rows of the window that are inside the input.
  int64_t first_tap_row;
  int64_t tap_rows;
  int64_t pixel_stride;
  Format format;
  Destination to;
};

/// A column of tiles, through a few rows and all channels.
struct DepthwiseColumn {
  const DepthwiseRow* rows;
  const DepthwiseRow* rows_end;
  int64_t x;        ///< Of the first pixel.
  int64_t spacing;  ///< Between the tile's pixels.
};

/// Where each partial load is a run of branches, they would be half the code of the tiles of a fixed window.
/// Those tiles then take only whole vectors, and the last reaches back over channels already done.
template <class S>
concept ReachesBack = S::kBranchesOnParts && !kIsEmulated<S>;

/// kTaps = 0 serves any window, stride and dilation, and shares no loads. Only kGuarded may meet padding,
/// or a partial vector where those cost extra; with several pixels, only in half a window at either end.
template <class S, int kTaps, int kStride, int kPixels, bool kGuarded>
[[gnu::noinline]] void depthwise_tiles(const Depthwise& conv, const DepthwiseColumn& column, Range channels) {
  using V = typename S::V;
  using Element = typename S::Element;
  const Axis& across = conv.x;
  const int64_t left = column.x * across.stride - across.pad;
  const int64_t pixel_stride = column.rows->pixel_stride;
  const int64_t step = across.dilation * pixel_stride;
  constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  const auto is_outer = [](int j) { return kPixels == 1 || j < kTaps / 2 || j >= kColumns - kTaps / 2; };
  uint64_t inside = 0;
  if constexpr (kGuarded && kTaps > 0) {
    SAMEBIT_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      if (is_outer(j)) inside |= uint64_t{is_inside(left + j * across.dilation, across.input)} << j;
    }
  }

  // Only the tiles that do most of the work have the code to store bytes.
  constexpr bool kStoresBytes = kTaps > 0 && kPixels > 1 && !HalfMath<S>;
  const Finish<S> finish(conv.epilogue, column.rows->to,
                         kStoresBytes && (S::kFreeParts || channels.size() % S::kLanes == 0));
  for (const DepthwiseRow* row = column.rows; row != column.rows_end; ++row) {
    const Destination to = row->to.moved(column.x).spaced(column.spacing);
    for (int64_t c = channels.begin; c < channels.end; c += S::kLanes) {
      const auto lanes = [&] {
        if constexpr (S::kFreeParts || (kGuarded && (kTaps == 0 || !ReachesBack<S>))) {
          return Partial<S>(channels.end - c);
        } else {
          return Whole<S>{};
        }
      }();
      const Element* weights = static_cast<const Element*>(conv.weights) +
                               (c * conv.y.taps + row->first_tap_row * S::kLanes) * across.taps;
      Tile<S, kPixels, 1> tile;
      tile.clear();
      const auto add_row = [&](const auto* input) SAMEBIT_INLINE_LAMBDA {
        input += left * pixel_stride + c;
        if constexpr (kTaps == 0) {
          for (int64_t kx = 0; kx < across.taps; ++kx, weights += S::kLanes) {
            tile.update([&](V sum, int p, int) SAMEBIT_INLINE_LAMBDA {
              const int64_t offset = p * across.stride + kx * across.dilation;
              if (kGuarded && !is_inside(left + offset, across.input)) return sum;
              return S::fma(lanes.load(input + offset * pixel_stride), S::load(weights), sum);
            });
          }
        } else {
          V weight[kTaps];
          SAMEBIT_UNROLL
          for (int kx = 0; kx < kTaps; ++kx, weights += S::kLanes) weight[kx] = S::load(weights);
          SAMEBIT_UNROLL
          for (int j = 0; j < kColumns; ++j, input += step) {
            if (kGuarded && is_outer(j) && !(inside >> j & 1)) continue;
            const V x = lanes.load(input);
            tile.update([&](V sum, int p, int) SAMEBIT_INLINE_LAMBDA {
              const int kx = j - p * kStride;
              return kx >= 0 && kx < kTaps ? S::fma(x, weight[kx], sum) : sum;
            });
          }
        }
      };
      if constexpr (HalfMath<S>) {
        BlockSums<S, kPixels, 1> sums(conv.epilogue.in_halves);
        for (int64_t ky = 0; ky < row->tap_rows; ++ky) {
          if (ky > 0 && conv.block_starts >> (row->first_tap_row + ky) & 1) sums.add(tile);
          add_row(static_cast<const Element*>(row->input[ky]));
        }
        sums.add(tile);
        sums.finish(conv.epilogue, to.moved(0, c), std::min<int64_t>(channels.end - c, S::kLanes));
      } else {
        with_element(row->format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
          for (int64_t ky = 0; ky < row->tap_rows; ++ky) add_row(static_cast<const T*>(row->input[ky]));
        });
        tile.template finish<kStoresBytes>(finish, to.moved(0, c), lanes);
      }
    }
  }
}

template <class S, int kTaps, int kStride, int kPixels>
void depthwise_column(const Depthwise& conv, const DepthwiseColumn& column) {
  const Axis& across = conv.x;
  const int64_t left = column.x * across.stride - across.pad;
  const int64_t right =
      left + (kPixels - 1) * column.spacing * across.stride + (across.taps - 1) * across.dilation;
  int64_t plain = 0;
  if constexpr (kPixels > 1) {
    const int64_t margin = kTaps / 2 * across.dilation;
    if (kTaps > 0 && (left + margin < 0 || right - margin >= across.input)) {
      for (DepthwiseColumn one = column; one.x < column.x + kPixels * column.spacing;
           one.x += column.spacing) {
        depthwise_column<S, kTaps, kStride, 1>(conv, one);
      }
      return;
    }
    if (left >= 0 && right < across.input) {
      plain = S::kFreeParts ? conv.channels : conv.channels / S::kLanes * S::kLanes;
      if (plain > 0) depthwise_tiles<S, kTaps, kStride, kPixels, false>(conv, column, {0, plain});
    }
  }
  if (plain < conv.channels)
    depthwise_tiles<S, kTaps, kStride, kPixels, true>(conv, column, {plain, conv.channels});
}

/// Covers the width with tiles. A ragged end takes a tile that reaches back over pixels already done.
template <class S, int kTaps, int kStride>
void depthwise_rows(const Depthwise& conv, const DepthwiseRow* rows, const DepthwiseRow* rows_end) {
  constexpr int kHalf = 4;
  // Eight sums cover the latency of two multiply-add units, and leave AVX2 room for a row of weights.
  // The sets that are slow with any tile take the least code.
  constexpr int kFull = kIsEmulated<S> || S::kLanes == 1 ? kHalf : 2 * kHalf;
  constexpr int kWide = kHasWideTiles<S> && !HalfMath<S> ? 2 * kFull : kFull;
  const int64_t spacing = kTaps == 0 ? 1 : conv.x.dilation;
  for (int64_t phase = 0; phase < std::min(spacing, conv.x.output); ++phase) {
    const int64_t count = (conv.x.output - phase + spacing - 1) / spacing;
    const auto column = [&](int64_t at) {
      return DepthwiseColumn{rows, rows_end, phase + at * spacing, spacing};
    };
    for (int64_t at = 0; at < count;) {
      const int64_t left = count - at;
      if (left > kWide * 3 / 4 && count >= kWide) {
        depthwise_column<S, kTaps, kStride, kWide>(conv, column(std::min(at, count - kWide)));
        at += kWide;
      } else if (left > kHalf && count >= kFull) {
        depthwise_column<S, kTaps, kStride, kFull>(conv, column(std::min(at, count - kFull)));
        at += kFull;
      } else if (left > 1 && count >= kHalf) {
        depthwise_column<S, kTaps, kStride, kHalf>(conv, column(std::min(at, count - kHalf)));
        at += kHalf;
      } else {
        depthwise_column<S, kTaps, kStride, 1>(conv, column(at));
        at += 1;
      }
    }
  }
}

}  // namespace samebit::kernels
