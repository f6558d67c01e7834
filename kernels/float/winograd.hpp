#pragma once

#include "kernels/float/gemm_microkernels.hpp"
#include "kernels/neon/lane_tile.hpp"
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

/// The arithmetic of `WinogradRows` in floats.
template <class S>
struct FloatWinograd {
  using V = typename S::V;
  using Products = S;
  int64_t depth;

  template <class Body>
  SAMEBIT_INLINE static void with_input(Format format, const Body& body) {
    with_element(format, body);
  }

  /// `stride` is between the positions.
  template <class T>
  SAMEBIT_INLINE void transform_input(const T* const (&pixels)[6][6], float* to, int64_t stride) const {
    const auto transform = [&](int64_t c, auto lanes) SAMEBIT_INLINE_LAMBDA {
      float* at = to + c;
      math::transform_input_tile<S>([&](int y, int x)
                                        SAMEBIT_INLINE_LAMBDA { return lanes.load(pixels[y][x] + c); },
                                    [&](int y, int x, V value) SAMEBIT_INLINE_LAMBDA {
                                      S::store(at, value);
                                      at = opaque(y < 5 ? at + 6 * stride : to + c + (x + 1) * stride);
                                    });
    };
    if (S::kFreeParts || depth < S::kLanes) {
      for (int64_t c = 0; c < depth; c += S::kLanes) transform(c, Partial<S>(depth - c));
      return;
    }
    // The last vector reaches back over channels already done.
    for (int64_t c = 0; c < depth; c += S::kLanes) transform(std::min(c, depth - S::kLanes), Whole<S>{});
  }

  template <class Load, class Store>
  SAMEBIT_INLINE static void transform_output(int64_t /*channel*/, const Load& load, const Store& store) {
    math::transform_output_tile<S>(load, store);
  }
};

template <class S, class Math>
class WinogradRows {
 public:
  WinogradRows(Math math, const Conv& conv, const Winograd& tiling, const ConvImages& images, Range rows,
               float* scratch)
      : math_(math),
        conv_(conv),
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
        Math::with_input(images_.input.format,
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
    math_.transform_input(pixels, to, input_floats_);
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
      const int64_t full = tiles / kFull * kFull;
      const int64_t half = tiles - full >= kFull / 2 ? full + kFull / 2 : full;
      multiply_tiles<kFull, kVectors>(products, inputs, weights, {0, full});
      multiply_tiles<kFull / 2, kVectors>(products, inputs, weights, {full, half});
      multiply_tiles<1, kVectors>(products, inputs, weights, {half, tiles});
    }
  }

  template <int kPixels, int kVectors>
  SAMEBIT_INLINE void multiply_tiles(float* products, const float* inputs, const float* weights,
                                     Range tiles) const {
    if (tiles.size() == 0) return;
    const int64_t stride = input_stride_;
    const int64_t depth = conv_.depth;
    const auto store = [&](auto& tile, int64_t t) SAMEBIT_INLINE_LAMBDA {
      tile.update([&](V sum, int p, int v) SAMEBIT_INLINE_LAMBDA {
        return S::store(products + ((t + p) * kVectors + v) * S::kLanes, sum), sum;
      });
    };
    if constexpr (MultipliesByLane<S>) {
      TermCursor<kPixels> at;
      at.ahead = images_.lookahead->take(tiles.size() / kPixels * (depth / S::kLanes), weights);
      SAMEBIT_UNROLL
      for (int p = 0; p < kPixels; ++p)
        at.input[p] = opaque(reinterpret_cast<const std::byte*>(inputs + p * stride));
      for (int64_t t = tiles.begin; t < tiles.end; t += kPixels) {
        at.offset = t * stride * int64_t{sizeof(float)};
        at.weights = reinterpret_cast<const std::byte*>(weights);
        LaneTile<S, kPixels, kVectors> tile;
        tile.extend(at, tile.start(at, depth));
        store(tile, t);
      }
    } else {
      Lookahead::Stream ahead = images_.lookahead->take(tiles.size() / kPixels * depth, weights);
      for (int64_t t = tiles.begin; t < tiles.end; t += kPixels) {
        Tile<typename Math::Products, kPixels, kVectors> tile;
        tile.clear();
        const float* row = weights;
        const float *at = inputs + t * stride, *end = at + depth;
        if constexpr (AddsOnlyConstants<typename Math::Products>)
          at += add_terms_by_fours(tile, row, depth,
                                   [&](int p) SAMEBIT_INLINE_LAMBDA { return at + p * stride; });
        for (; at != end; ++at) {
          tile.add_products(row, [&](int p) SAMEBIT_INLINE_LAMBDA { return at[p * stride]; });
          row += kVectors * S::kLanes;
          ahead.fetch();
        }
        store(tile, t);
      }
    }
  }

  void transform_output(Corner corner, const Panel& panel, const float* products) const {
    const int64_t spacing = conv_.x.dilation;
    const int64_t columns =
        corner.x + 3 * spacing < conv_.x.output ? 4 : divide_up(conv_.x.output - corner.x, spacing);
    // [row][vector][column], as `finish_sums` takes each row.
    alignas(sizeof(V)) float results[4][kPanelVectors<S>][4][S::kLanes];
    const int64_t vectors = divide_up(panel.channels, S::kLanes);
    const int64_t stride = product_floats_;
    for (int64_t v = 0; v < vectors; ++v) {
      const float* from = products + v * S::kLanes;
      math_.transform_output(
          panel.output_channel + v * S::kLanes,
          [&](int y, int x)
              SAMEBIT_INLINE_LAMBDA { return S::load(from = opaque(y + x == 0 ? from : from + stride)); },
          [&](int y, int x, V value) SAMEBIT_INLINE_LAMBDA { S::store(results[y][v][x], value); });
    }
    for (int y = 0; y < 4; ++y) {
      const int64_t row = corner.y + y * conv_.y.dilation;
      if (row < rows_.begin || row >= rows_.end) continue;
      const Destination to =
          destination_of(images_, row).moved(corner.x, panel.output_channel).spaced(spacing);
      if (columns == 4) {
        finish_sums<S, 4>(results[y][0][0], conv_.epilogue, to, panel.channels);
        continue;
      }
      for (int64_t x = 0; x < columns; ++x) {
        for (int64_t v = 0, c = 0; v < vectors; ++v, c += S::kLanes)
          finish_sums<S, 1>(results[y][v][x], conv_.epilogue, to.moved(x, c),
                            std::min<int64_t>(panel.channels - c, S::kLanes));
      }
    }
  }

  Math math_;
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
  WinogradRows<S, FloatWinograd<S>>({conv.depth}, conv, tiling, images, rows, scratch).run(weights, panels);
}

}  // namespace samebit::kernels
