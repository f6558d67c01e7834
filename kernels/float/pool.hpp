#pragma once

#include <limits>

#include "kernels/float/tile.hpp"

namespace samebit::kernels {

/// The taps of output `at` that are inside the input. The dilation is positive.
SAMEBIT_INLINE Range taps_inside(const Axis& axis, int64_t at) {
  const int64_t first = at * axis.stride - axis.pad;
  Range taps{0, axis.taps};
  if (first < 0) taps.begin = (axis.dilation - 1 - first) / axis.dilation;
  if (first + (axis.taps - 1) * axis.dilation >= axis.input) {
    taps.end = first < axis.input ? (axis.input - 1 - first) / axis.dilation + 1 : 0;
  }
  return taps;
}

/// kPixels neighbouring outputs whose windows have the same taps inside the input.
template <class S, bool kMax, int kPixels>
SAMEBIT_INLINE void pool_pixels(const Pool& pool, const Destination& row_start, const Image& input, int64_t y,
                                int64_t x, Range rows, int64_t first_slot, Range columns) {
  using V = typename S::V;
  const int64_t step = pool.x.stride * input.pixel_stride;
  const int64_t tap_step = pool.x.dilation * input.pixel_stride;
  const int64_t left = (x * pool.x.stride - pool.x.pad) * input.pixel_stride;
  const Destination to = row_start.moved(x);
  for_each_vector<S>(pool.channels, [&](int64_t c, auto lanes) SAMEBIT_INLINE_LAMBDA {
    Tile<S, kPixels, 1> tile;
    tile.clear();
    if (kMax)
      tile.update([](V, int, int)
                      SAMEBIT_INLINE_LAMBDA { return V(-std::numeric_limits<float>::infinity()); });
    const auto add_row = [&](const auto* row) SAMEBIT_INLINE_LAMBDA {
      for (int64_t kx = columns.begin; kx < columns.end; ++kx) {
        tile.update([&](V result, int p, int) SAMEBIT_INLINE_LAMBDA {
          const V value = lanes.load(row + (left + kx * tap_step + p * step + c));
          return kMax ? S::maximum(result, value) : result + value;
        });
      }
    };
    with_element(HalfMath<S> ? Format::kHalf : input.format, [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
      for (int64_t ky = rows.begin, slot = first_slot; ky < rows.end; ++ky, slot += pool.y.dilation) {
        // A ring holds the whole window.
        add_row(static_cast<const T*>(input.data) +
                (slot < input.ring ? slot : slot - input.ring) * input.row_stride);
      }
    });
    if (!kMax && pool.row_counts) {
      tile.update([&](V sum, int p, int) SAMEBIT_INLINE_LAMBDA {
        return sum / V(static_cast<float>(int64_t{pool.row_counts[y]} * pool.column_counts[x + p]));
      });
    }
    tile.store(to.moved(0, c), lanes);
  });
}

template <class S, bool kMax>
void pool_rows(const Pool& pool, const Image& output, const Image& input, Range rows) {
  constexpr int kPixels = 4;  // Independent accumulators, to cover the latency of each step.
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const Destination to = destination_of({.output = output}, y);
    const Range tap_rows = taps_inside(pool.y, y);
    const int64_t first_slot = input.slot(y * pool.y.stride - pool.y.pad + tap_rows.begin * pool.y.dilation);
    for (int64_t x = 0; x < pool.x.output;) {
      const Range columns = taps_inside(pool.x, x);
      const int64_t last = x + kPixels - 1;
      if (last < pool.x.output && columns.begin == 0 && taps_inside(pool.x, last).end == pool.x.taps) {
        pool_pixels<S, kMax, kPixels>(pool, to, input, y, x, tap_rows, first_slot, columns);
        x += kPixels;
      } else {
        pool_pixels<S, kMax, 1>(pool, to, input, y, x++, tap_rows, first_slot, columns);
      }
    }
  }
}

/// In fp16 lanes it takes only maxima, which need no widening.
template <class S>
void pool(const Pool& pool, const Image& output, const Image& input, Range rows) {
  (pool.max ? pool_rows<S, true> : pool_rows<S, HalfMath<S>>)(pool, output, input, rows);
}

}  // namespace samebit::kernels
