#pragma once

#include "kernels/neon/depthwise_microkernel.hpp"

/// Depthwise convolution: picks a microkernel for the window, and gives it a few rows at a time.
namespace samebit::kernels {

using DepthwiseRows = void (*)(const Depthwise&, const DepthwiseRow* rows, const DepthwiseRow* rows_end);

template <class S, int kTaps, int kStride>
DepthwiseRows fixed_window(const Depthwise& conv) {
  if constexpr (!MultipliesByLane<S>) {
    return depthwise_rows<S, kTaps, kStride>;
  } else if constexpr (HalfMath<S>) {
    const bool is_one_chain = conv.epilogue.in_halves && conv.block_starts == 1;
    return is_one_chain ? window_rows<S, kTaps, kStride> : depthwise_rows<S, kTaps, kStride>;
  } else {
    return window_rows<S, kTaps, kStride>;
  }
}

/// Runs a fixed window over the whole vectors of channels, then over the vector that ends at the last
/// channel.
template <class S>
[[gnu::noinline]] void depthwise_reaching_back(Depthwise conv, DepthwiseRows run, DepthwiseRow* rows,
                                               DepthwiseRow* rows_end) {
  using Element = typename S::Element;
  const int64_t ragged = conv.channels % S::kLanes;
  const int64_t first = conv.channels - S::kLanes;
  conv.channels -= ragged;
  run(conv, rows, rows_end);

  constexpr int kWidestWindow = 7;
  Element weights[Depthwise::kMaxRows * kWidestWindow * S::kLanes];
  const int64_t taps = conv.y.taps * conv.x.taps;
  const Element* before = static_cast<const Element*>(conv.weights) + (conv.channels - S::kLanes) * taps;
  for (int64_t i = 0; i < taps * S::kLanes; i += S::kLanes) {
    Element pair[2 * S::kLanes];
    S::store(pair, S::load(before + i));
    S::store(pair + S::kLanes, S::load(before + taps * S::kLanes + i));
    S::store(weights + i, S::load(pair + ragged));
  }
  conv.weights = weights;
  conv.channels = S::kLanes;
  for (DepthwiseRow* row = rows; row != rows_end; ++row) {
    row->to = row->to.moved(0, first);
    for (int64_t ky = 0; ky < row->tap_rows; ++ky) {
      row->input[ky] = static_cast<const std::byte*>(row->input[ky]) + first * bytes_of(row->format);
    }
  }
  run(conv, rows, rows_end);
}

template <class S>
void depthwise(const Depthwise& conv, const ConvImages& images, Range rows) {
  auto run = depthwise_rows<S, 0, 1>;
  if constexpr (S::kLanes > 1 && !kIsEmulated<S>) {
    const Axis& across = conv.x;
    if (is_built("depthwise_3_by_1") && across.taps == 3 && across.stride == 1)
      run = fixed_window<S, 3, 1>(conv);
    if (is_built("depthwise_3_by_2") && across.taps == 3 && across.stride == 2)
      run = fixed_window<S, 3, 2>(conv);
    if (is_built("depthwise_5_by_1") && across.taps == 5 && across.stride == 1)
      run = fixed_window<S, 5, 1>(conv);
    if (is_built("depthwise_5_by_2") && across.taps == 5 && across.stride == 2)
      run = fixed_window<S, 5, 2>(conv);
    if (is_built("depthwise_7_by_1") && across.taps == 7 && across.stride == 1)
      run = fixed_window<S, 7, 1>(conv);
    if (ReachesBack<S> && conv.channels < S::kLanes) run = depthwise_rows<S, 0, 1>;
  }

  // A column runs down several rows, so that the rows which their windows share are still in L1.
  constexpr int64_t kRowsAtOnce = 8;
  DepthwiseRow table[kRowsAtOnce];
  for (int64_t y = rows.begin; y < rows.end;) {
    DepthwiseRow* row = table;
    for (; row != table + kRowsAtOnce && y < rows.end; ++row, ++y) {
      row->first_tap_row = 0;
      row->tap_rows = 0;
      row->to = destination_of(images, y);
      row->pixel_stride = images.input.pixel_stride;
      row->format = images.input.format;
      for (int64_t ky = 0; ky < conv.y.taps; ++ky) {
        const int64_t from = y * conv.y.stride - conv.y.pad + ky * conv.y.dilation;
        if (from < 0) ++row->first_tap_row;
        if (is_inside(from, conv.y.input)) row->input[row->tap_rows++] = images.input.address(from);
      }
    }
    if constexpr (ReachesBack<S>) {
      if (conv.channels % S::kLanes != 0 && run != depthwise_rows<S, 0, 1>) {
        depthwise_reaching_back<S>(conv, run, table, row);
        continue;
      }
    }
    run(conv, table, row);
  }
}

}  // namespace samebit::kernels
