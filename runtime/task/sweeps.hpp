#pragma once

#include <array>

#include "runtime/vision/stack.hpp"

/// The loops over whole outputs and frames, which are optimised for speed. Their products and sums round
/// separately and in a fixed order, so vectors change no bit.
namespace samebit::tasks {

/// (element - zero_point) * scale, for int8 or uint8.
void dequantize_bytes(const TensorView& bytes, int64_t count, float zero_point, float scale, float* to);

/// A matrix in either order.
struct Table {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 0;
  int64_t column_step = 0;

  float at(int64_t row, int64_t column) const { return data[row * row_step + column * column_step]; }
};

/// The highest of `columns` in each row. A NaN is never that.
void find_highest(const Table& table, frames::Range columns, float* highest);

/// Writes the weighted sum of the stack's channels to these cells of a map of the stack's size.
void combine_channels(const frames::Stack& stack, const float* weights, frames::Range rows,
                      frames::Range columns, float* map);

/// The smallest rectangle around the pixels of each level, which is empty where there are none.
using LevelBounds = std::array<Rect, 256>;
void find_bounds(const uint8_t* levels, int width, int height, LevelBounds& bounds);
/// Around all levels from `least` up.
Rect bounds_from(const LevelBounds& bounds, int least);

/// 255 where a pixel has this level, and else 0.
void select_level(const uint8_t* levels, int count, uint8_t level, uint8_t* to);

/// Takes (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0).
struct Affine {
  double xx, xy, x0;
  double yx, yy, y0;

  double x_at(double x, double y) const { return xx * x + xy * y + x0; }
  double y_at(double x, double y) const { return yx * x + yy * y + y0; }
};

/// Rows of pixels, of which one or three bytes are wanted.
struct PixelGrid {
  const uint8_t* data;
  int64_t width;
  int64_t height;
  int64_t stride;
  int64_t pixel_bytes;
  int channels;
  std::array<uint8_t, 3> offsets;  ///< Of each channel in a pixel.
  std::array<uint8_t, 3> padding;  ///< What lies outside.
};

/// Each pixel of the result is interpolated linearly where `to_source` takes its centre, in whole numbers.
void warp(const PixelGrid& source, const Affine& to_source, int width, int height, uint8_t* to);

}  // namespace samebit::tasks
