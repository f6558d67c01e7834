#include "runtime/task/sweeps.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace samebit::tasks {
namespace {

void unite(Rect& all, const Rect& more) {
  if (all.width == 0) all = more;
  if (more.width == 0) return;
  const int right = std::max(all.x + all.width, more.x + more.width);
  const int bottom = std::max(all.y + all.height, more.y + more.height);
  all.x = std::min(all.x, more.x);
  all.y = std::min(all.y, more.y);
  all.width = right - all.x;
  all.height = bottom - all.y;
}

/// A position has this many bits after the point, of which the first kWeightBits weigh the pixels.
constexpr int kFractionBits = 20;
constexpr int kWeightBits = 8;

/// Far enough outside any frame, and small enough that a row of steps cannot overflow.
int64_t fixed_point(double x) {
  constexpr double kFurthest = 1 << 22;
  return std::llrint((x > -kFurthest ? std::min(x, kFurthest) : -kFurthest) * (1 << kFractionBits));
}

template <int kChannels>
void warp_row(const PixelGrid source, int64_t x, int64_t y, int64_t x_step, int64_t y_step, int width,
              uint8_t* to) {
  constexpr int kOne = 1 << kWeightBits;
  uint8_t outside[4] = {};
  for (int c = 0; c < kChannels; ++c) outside[source.offsets[c]] = source.padding[c];
  const auto pixel = [&](int64_t column, int64_t row) -> const uint8_t* {
    const bool is_inside = column >= 0 && column < source.width && row >= 0 && row < source.height;
    return is_inside ? source.data + row * source.stride + column * source.pixel_bytes : outside;
  };
  for (int i = 0; i < width; ++i, x += x_step, y += y_step, to += kChannels) {
    const int64_t column = x >> kFractionBits, row = y >> kFractionBits;
    const auto right = static_cast<int>(x >> (kFractionBits - kWeightBits) & (kOne - 1));
    const auto lower = static_cast<int>(y >> (kFractionBits - kWeightBits) & (kOne - 1));
    const uint8_t* four[] = {pixel(column, row), pixel(column + 1, row), pixel(column, row + 1),
                             pixel(column + 1, row + 1)};
    for (int c = 0; c < kChannels; ++c) {
      const int at = source.offsets[c];
      const int above = four[0][at] * (kOne - right) + four[1][at] * right;
      const int below = four[2][at] * (kOne - right) + four[3][at] * right;
      to[c] =
          static_cast<uint8_t>((above * (kOne - lower) + below * lower + kOne * kOne / 2) >> 2 * kWeightBits);
    }
  }
}

}  // namespace

void dequantize_bytes(const TensorView& bytes, int64_t count, float zero_point, float scale, float* to) {
  // With its top bit flipped, an int8 is a uint8 that is 128 more.
  const int flip = bytes.type == DataType::kInt8 ? 128 : 0;
  const auto* from = static_cast<const uint8_t*>(bytes.data);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    to[i] = (static_cast<float>((from[i] ^ flip) - flip) - zero_point) * scale;
}

void find_highest(const Table& table, frames::Range columns, float* highest) {
  const int64_t rows = table.rows;
  std::fill_n(highest, rows, -std::numeric_limits<float>::infinity());
  for (int64_t column = columns.begin; table.row_step == 1 && column < columns.end; ++column) {
    const float* scores = table.data + column * table.column_step;
#pragma omp simd
    for (int64_t row = 0; row < rows; ++row)
      highest[row] = scores[row] > highest[row] ? scores[row] : highest[row];
  }
  for (int64_t row = 0; table.row_step != 1 && row < rows; ++row) {
    float best = highest[row];
    for (int64_t column = columns.begin; column < columns.end; ++column)
      best = std::max(best, table.at(row, column));
    highest[row] = best;
  }
}

void combine_channels(const frames::Stack& stack, const float* weights, frames::Range rows,
                      frames::Range columns, float* map) {
  const int64_t count = columns.size(), step = stack.cell_step;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    float* const sums = map + row * stack.columns + columns.begin;
    std::fill_n(sums, count, 0.0F);
    for (int64_t channel = 0; channel < stack.channels; ++channel) {
      const float* cells = stack.at(channel, row, columns.begin);
      const float weight = weights[channel];
      if (step == 1) {
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) sums[i] += cells[i] * weight;
      } else {
        for (int64_t i = 0; i < count; ++i) sums[i] += cells[i * step] * weight;
      }
    }
  }
}

void find_bounds(const uint8_t* levels, int width, int height, LevelBounds& bounds) {
  bounds = {};
  for (int y = 0; y < height; ++y, levels += width) {
    for (int x = 0, end = 0; x < width; x = end) {
      const uint64_t eight = levels[x] * uint64_t{0x0101010101010101};
      while (end + 8 <= width && std::memcmp(levels + end, &eight, 8) == 0) end += 8;
      while (end < width && levels[end] == levels[x]) ++end;
      unite(bounds[levels[x]], {x, y, end - x, 1});
    }
  }
}

Rect bounds_from(const LevelBounds& bounds, int least) {
  Rect all;
  for (const Rect& own : std::span(bounds).subspan(least)) unite(all, own);
  return all;
}

void select_level(const uint8_t* levels, int count, uint8_t level, uint8_t* to) {
#pragma omp simd
  for (int i = 0; i < count; ++i) to[i] = levels[i] == level ? 255 : 0;
}

void warp(const PixelGrid& source, const Affine& to_source, int width, int height, uint8_t* to) {
  // Half a pixel back, positions count from the first pixel's centre. Half a weight's step rounds them.
  constexpr double kShift = 0.5 / (1 << kWeightBits) - 0.5;
  const auto row = source.channels == 1 ? warp_row<1> : warp_row<3>;
  for (int y = 0; y < height; ++y, to += int64_t{width} * source.channels) {
    row(source, fixed_point(to_source.x_at(0.5, y + 0.5) + kShift),
        fixed_point(to_source.y_at(0.5, y + 0.5) + kShift), fixed_point(to_source.xx),
        fixed_point(to_source.yx), width, to);
  }
}

}  // namespace samebit::tasks
