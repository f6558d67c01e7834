#pragma once

#include "kernels/float/depthwise_microkernels.hpp"

/// Depthwise convolution of a fixed window on NEON, over whole vectors of channels, where each sum is one
/// chain. A row of a tile's inputs stays in registers, and a column in the padding reads zeros, so nothing
/// branches.
namespace samebit::kernels {

/// These two are in assembly, since GCC would move the sums in every row to the registers that suit an
/// epilogue.
template <class S, class V>
SAMEBIT_INLINE V first_product(V value, V weight) {
#ifdef __aarch64__
  if constexpr (!HalfMath<S>) {
    decltype(value.data) product;
    asm("fmul %0.4s, %1.4s, %2.4s" : "=w"(product) : "w"(value.data), "w"(weight.data));
    return product;
  }
#endif
  return value * weight;
}

template <class S, class V>
SAMEBIT_INLINE V add_in_place(V sum, V value, V weight) {
#ifdef __aarch64__
  if constexpr (!HalfMath<S>) {
    auto result = sum.data;
    asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(result) : "w"(value.data), "w"(weight.data));
    return result;
  }
#endif
  return S::fma(value, weight, sum);
}

template <class S, int kTaps, int kStride, int kPixels>
[[gnu::noinline]] void window_tiles(const Depthwise& conv, const DepthwiseColumn& column) {
  using V = typename S::V;
  using Element = typename S::Element;
  constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  const auto is_outer = [](int j) { return kPixels == 1 || j < kTaps / 2 || j >= kColumns - kTaps / 2; };
  static constexpr float kZeros[kMaxLanes] = {};
  const auto zeros = reinterpret_cast<uintptr_t>(kZeros);
  const Format format = column.rows->format;
  const int64_t left = column.x * conv.x.stride - conv.x.pad;
  const int64_t pixel_bytes = column.rows->pixel_stride * bytes_of(format);
  // Each address is one of a few bases plus one of four offsets, which takes few registers and few additions.
  const int64_t step = conv.x.dilation * pixel_bytes;
  const int64_t offsets[] = {0, step, opaque(2 * step), opaque(3 * step), opaque(4 * step)};
  uintptr_t masks[kColumns];
  SAMEBIT_UNROLL
  for (int j = 0; j < kColumns; ++j) {
    if (is_outer(j)) masks[j] = opaque(-uintptr_t{is_inside(left + j * conv.x.dilation, conv.x.input)});
  }
  const Finish<S> finish(conv.epilogue, column.rows->to, !HalfMath<S>);
  const int64_t channels = conv.channels;
  const int64_t filter = conv.y.taps * kTaps * S::kLanes;
  const int64_t vector_bytes = S::kLanes * bytes_of(format);

  for (const DepthwiseRow* row = column.rows; row != column.rows_end; ++row) {
    Destination to = row->to.moved(column.x).spaced(column.spacing);
    const Element* first_weights =
        static_cast<const Element*>(conv.weights) + row->first_tap_row * kTaps * S::kLanes;
    const void* const* rows_end = row->input + row->tap_rows;
    uintptr_t start = left * pixel_bytes;
    for (int64_t c = channels; c > 0; c -= S::kLanes) {
      Tile<S, kPixels, 1> tile;
      const Element* weights = first_weights;
      const auto add_row = [&]<class T>(T, const void* input, auto starts) SAMEBIT_INLINE_LAMBDA {
        V x[kColumns];
        uintptr_t base = reinterpret_cast<uintptr_t>(input) + start;
        SAMEBIT_UNROLL
        for (int j = 0; j < kColumns; ++j) {
          if (j > 0 && j % 4 == 0) base = opaque(base + offsets[4]);
          uintptr_t address = base + offsets[j % 4];
          if (is_outer(j)) address = zeros + ((address - zeros) & masks[j]);
          x[j] = S::load(reinterpret_cast<const T*>(address));  // NOLINT(performance-no-int-to-ptr)
        }
        SAMEBIT_UNROLL
        for (int kx = 0; kx < kTaps; ++kx, weights += S::kLanes) {
          const V weight = S::load(weights);
          SAMEBIT_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            const V value = x[p * kStride + kx];
            tile.sums[p][0] = starts && kx == 0 ? first_product<S>(value, weight)
                                                : add_in_place<S>(tile.sums[p][0], value, weight);
          }
        }
      };
      const auto add_rows = [&](auto element) SAMEBIT_INLINE_LAMBDA {
        add_row(element, row->input[0], std::true_type{});
        for (const void* const* input = row->input + 1; input != rows_end; ++input)
          add_row(element, *input, std::false_type{});
      };
      if (__builtin_expect(row->input == rows_end, false)) {
        tile.clear();
      } else if (HalfMath<S> || !kHasHalves || __builtin_expect(format != Format::kHalf, true)) {
        add_rows(Element{});
      } else {
        add_rows(Half{});
      }
      tile.template finish<!HalfMath<S>>(finish, to, Whole<S>{});
      to.channel += S::kLanes;
      start += vector_bytes;
      first_weights += filter;
    }
  }
}

/// Covers the width with tiles of nearly equal sizes, so that no pixel is computed twice.
template <class S, int kTaps, int kStride>
void window_rows(const Depthwise& conv, const DepthwiseRow* rows, const DepthwiseRow* rows_end) {
  constexpr int64_t kFewest = 4, kMost = 8;
  static constexpr decltype(&window_tiles<S, kTaps, kStride, 1>) kTiles[] = {
      window_tiles<S, kTaps, kStride, 4>, window_tiles<S, kTaps, kStride, 5>,
      window_tiles<S, kTaps, kStride, 6>, window_tiles<S, kTaps, kStride, 7>,
      window_tiles<S, kTaps, kStride, 8>};
  const Axis& across = conv.x;
  const int64_t spacing = across.dilation;
  for (int64_t phase = 0; phase < std::min(spacing, across.output); ++phase) {
    int64_t count = divide_up(across.output - phase, spacing);
    for (int64_t x = phase; count > 0;) {
      int64_t pixels = count > kMost * kMost ? kMost : count / divide_up(count, kMost);
      // A tile guards only half a window at either end.
      const int64_t centre = x * across.stride - across.pad + kTaps / 2 * spacing;
      const int64_t last = centre + (pixels - 1) * kStride * spacing;
      if (pixels < kFewest || centre < 0 || last >= across.input) pixels = 1;
      (pixels == 1 ? window_tiles<S, kTaps, kStride, 1> : kTiles[pixels - kFewest])(
          conv, {rows, rows_end, x, spacing});
      x += pixels * spacing;
      count -= pixels;
    }
  }
}

}  // namespace samebit::kernels
