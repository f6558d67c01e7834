#pragma once

#include "kernels/float/gemm_microkernels.hpp"
#include "kernels/winograd_transforms.hpp"

/// Winograd convolution, a group of tiles at a time: transform their inputs, multiply by each panel's
/// weights at each of the 36 positions, and transform the products back.
namespace samebit::kernels {

template <class S>
void winograd_weights(float* transformed, const float* panel, int64_t floats) {
  for (int64_t i = 0; i < floats; i += S::kLanes) {
    math::transform_filter<S>(
        [&](int y, int x) SAMEBIT_INLINE_LAMBDA { return S::load(panel + (y * 3 + x) * floats + i); },
        [&](int y, int x, typename S::V value)
            SAMEBIT_INLINE_LAMBDA { S::store(transformed + (y * 6 + x) * floats + i, value); });
  }
}

template <class S>
class WinogradRows {
 public:
  WinogradRows(const Conv& conv, const Winograd& tiling, const ConvImages& images, Range rows, float* scratch)
      : conv_(conv),
        tiling_(tiling),
        images_(images),
        rows_(rows),
        input_stride_(round_up(conv.depth, kMaxLanes)),
        input_floats_(tiling.matrix_floats(conv.depth)),
        product_floats_(tiling.matrix_floats(conv.panels[0].channels)),
        inputs_(scratch),
        products_(scratch + Winograd::kPositions * input_floats_) {}

  void run(const float* weights, Range panels) const {
    // The tiles are shared out evenly among the groups, since each group reads all the weights.
    int64_t left = 0;
    for (int64_t y = first_top(); y < rows_.end; y = next_start(y, conv_.y)) left += touches_rows(y) ? 1 : 0;
    const int64_t block = Winograd::kTile * conv_.x.dilation;
    left *= conv_.x.output / block * conv_.x.dilation + std::min(conv_.x.output % block, conv_.x.dilation);

    Corner corners[kMaxTiles];
    Corner at{first_top(), 0};
    while (left > 0) {
      const int64_t even = divide_up(left, divide_up(left, tiling_.tiles_at_once));
      const int64_t count = std::min(left, round_up(even, Indirection::kMaxPixels));
      for (int64_t t = 0; t < count; ++t) {
        while (!touches_rows(at.y)) at.y = next_start(at.y, conv_.y);
        corners[t] = at;
        float* to = inputs_ + t * input_stride_;
        with_element(images_.input.format,
                     [&]<class T>(T) SAMEBIT_INLINE_LAMBDA { transform_input<T>(at, to); });
        at.x = next_start(at.x, conv_.x);
        if (at.x >= conv_.x.output) at = {next_start(at.y, conv_.y), 0};
      }
      for (int64_t p = panels.begin; p < panels.end; ++p) {
        const Panel& panel = conv_.panels[p];
        multiply(weights + panel.offset, panel.channels, count);
        const int64_t width = round_up(panel.channels, S::kLanes);
        for (int64_t t = 0; t < count; ++t) transform_output(corners[t], panel, products_ + t * width);
      }
      left -= count;
    }
  }

 private:
  using V = typename S::V;
  static constexpr int64_t kMaxTiles = 4 * Winograd::kTileGroup;
  struct Corner {
    int64_t y, x;
  };

  /// Tiles start at each of the first `dilation` outputs of every block of four dilations.
  static int64_t next_start(int64_t start, const Axis& axis) {
    if (axis.dilation == 1) return start + Winograd::kTile;
    return (start + 1) % axis.dilation != 0 ? start + 1 : start + 1 + (Winograd::kTile - 1) * axis.dilation;
  }
  int64_t first_top() const { return rows_.begin - rows_.begin % (Winograd::kTile * conv_.y.dilation); }
  bool touches_rows(int64_t top) const {
    const int64_t skipped = top < rows_.begin ? divide_up(rows_.begin - top, conv_.y.dilation) : 0;
    return skipped < Winograd::kTile && top + skipped * conv_.y.dilation < rows_.end;
  }

  template <class T>
  void transform_input(Corner corner, float* to) const {
    const auto* zeros = reinterpret_cast<const T*>(conv_.zeros);
    const T* pixels[6][6];
    for (int y = 0; y < 6; ++y) {
      const int64_t row = corner.y - conv_.y.pad + y * conv_.y.dilation;
      const T* line = is_inside(row, conv_.y.input) ? images_.input.row<T>(row) : nullptr;
      const int64_t width = line ? conv_.x.input : 0;
      SAMEBIT_UNROLL
      for (int x = 0; x < 6; ++x) {
        const int64_t column = corner.x - conv_.x.pad + x * conv_.x.dilation;
        pixels[y][x] = is_inside(column, width) ? line + column * images_.input.pixel_stride : zeros;
      }
    }
    const int64_t stride = input_floats_;
    for (int64_t c = 0; c < conv_.depth; c += S::kLanes) {
      const Partial<S> lanes(conv_.depth - c);
      math::transform_input_tile<S>(
          [&](int y, int x) SAMEBIT_INLINE_LAMBDA { return lanes.load(pixels[y][x] + c); },
          [&](int y, int x, V value)
              SAMEBIT_INLINE_LAMBDA { S::store(to + c + (y * 6 + x) * stride, value); });
    }
  }

  template <int kVectors = kPanelVectors<S>>
  void multiply(const float* weights, int64_t channels, int64_t tiles) const {
    if constexpr (kVectors > 1) {
      if (channels <= (kVectors - 1) * S::kLanes) return multiply<kVectors - 1>(weights, channels, tiles);
    }
    constexpr int kFull = tile_pixels<S>(kVectors);
    constexpr int64_t kWidth = kVectors * S::kLanes;
    const int64_t floats = conv_.depth * kWidth;
    // A whole panel that is this small stays in L2 from group to group.
    const bool fetch_weights = Winograd::kPositions * floats * sizeof(float) > Lookahead::kNextWeightBytes;
    for (int64_t position = 0; position < Winograd::kPositions; ++position, weights += floats) {
      if (fetch_weights) images_.lookahead->put_first(weights + floats, floats * sizeof(float));
      const float* inputs = inputs_ + position * input_floats_;
      float* products = products_ + position * product_floats_;
      for (int64_t t = 0; t < tiles;) {
        const float* from = inputs + t * input_stride_;
        if (tiles - t >= kFull) {
          t += multiply_tile<kFull, kVectors>(products + t * kWidth, from, weights);
        } else if (tiles - t >= kFull / 2) {
          t += multiply_tile<kFull / 2, kVectors>(products + t * kWidth, from, weights);
        } else {
          t += multiply_tile<1, kVectors>(products + t * kWidth, from, weights);
        }
      }
    }
  }

  template <int kPixels, int kVectors>
  SAMEBIT_INLINE int multiply_tile(float* products, const float* inputs, const float* weights) const {
    Tile<S, kPixels, kVectors> tile;
    tile.clear();
    const int64_t stride = input_stride_;
    uintptr_t ahead = images_.lookahead->take(conv_.depth / kTermsPerTurn<S>, weights);
    const float* end = inputs + conv_.depth;
    if constexpr (MultipliesByLane<S>) {
      for (; end - inputs >= S::kLanes; inputs += S::kLanes, weights += S::kLanes * kVectors * S::kLanes) {
        tile.add_lane_products(weights, [&](int p) SAMEBIT_INLINE_LAMBDA { return inputs + p * stride; });
        ahead = prefetch_line(ahead);
      }
    }
    for (; inputs != end; ++inputs) {
      tile.add_products(weights, [&](int p) SAMEBIT_INLINE_LAMBDA { return inputs[p * stride]; });
      weights += kVectors * S::kLanes;
      ahead = prefetch_line(ahead);
    }
    tile.update([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA {
      S::store(products + (p * kVectors + v) * S::kLanes, sum);
      return sum;
    });
    return kPixels;
  }

  void transform_output(Corner corner, const Panel& panel, const float* products) const {
    const int64_t spacing = conv_.x.dilation;
    const int64_t columns =
        corner.x + 3 * spacing < conv_.x.output ? 4 : divide_up(conv_.x.output - corner.x, spacing);
    Destination rows[4];
    bool wanted[4];
    for (int y = 0; y < 4; ++y) {
      const int64_t row = corner.y + y * conv_.y.dilation;
      wanted[y] = row >= rows_.begin && row < rows_.end;
      rows[y] = destination_of(images_, wanted[y] ? row : rows_.begin)
                    .moved(corner.x, panel.output_channel)
                    .spaced(spacing);
    }
    const int64_t stride = product_floats_;
    for (int64_t c = 0; c < panel.channels; c += S::kLanes) {
      const Partial<S> lanes(panel.channels - c);
      V results[4][4];
      math::transform_output_tile<S>(
          [&](int y, int x) SAMEBIT_INLINE_LAMBDA { return S::load(products + c + (y * 6 + x) * stride); },
          [&](int y, int x, V value) SAMEBIT_INLINE_LAMBDA { results[y][x] = value; });
      for (int y = 0; y < 4; ++y) {
        if (!wanted[y]) continue;
        if (columns == 4) {
          Tile<S, 4, 1>{{{results[y][0]}, {results[y][1]}, {results[y][2]}, {results[y][3]}}}.finish(
              conv_.epilogue, rows[y].moved(0, c), lanes);
          continue;
        }
        for (int64_t x = 0; x < columns; ++x)
          Tile<S, 1, 1>{{{results[y][x]}}}.finish(conv_.epilogue, rows[y].moved(x, c), lanes);
      }
    }
  }

  const Conv& conv_;
  const Winograd& tiling_;
  const ConvImages& images_;
  Range rows_;
  int64_t input_stride_, input_floats_, product_floats_;
  float* inputs_;    ///< [position][tile][input channel]
  float* products_;  ///< [position][tile][channel of the panel]
};

template <class S>
void winograd(const Conv& conv, const Winograd& tiling, const float* weights, const ConvImages& images,
              Range rows, Range panels, float* scratch) {
  WinogradRows<S>(conv, tiling, images, rows, scratch).run(weights, panels);
}

}  // namespace samebit::kernels
