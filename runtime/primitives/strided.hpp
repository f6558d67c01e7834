#pragma once

#include <cstdint>
#include <span>

#include "runtime/base/tensor.hpp"

/// Walking and copying elements that lie at strides. Offsets and strides count elements.
namespace samebit {

/// Drops axes of extent 1, and joins neighbours that are one run in each of `strides`. Leaves at least one.
void merge_axes(Shape& extents, std::span<Shape> strides);

/// The strides of a dense tensor of `shape`, when it is broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, int rank);

int64_t offset_of(const Shape& index, const Shape& strides);

/// Gives the offsets of a strided box in row-major order, and starts again after the last.
class Cursor {
 public:
  Cursor(const Shape& extents, const Shape& strides);

  int64_t next() {
    const int64_t current = offset_;
    for (int axis = extents_.rank() - 1; axis >= 0; --axis) {
      offset_ += strides_[axis];
      if (++index_[axis] < extents_[axis]) break;
      offset_ -= strides_[axis] * extents_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Shape extents_, strides_, index_;
  int64_t offset_ = 0;
};

/// A dense tensor, seen as the lines that run along one axis.
struct Lines {
  Lines(const Shape& shape, int axis);
  int64_t count() const { return outer * stride; }
  /// The offset of a line's first element.
  int64_t start(int64_t line) const { return line / stride * length * stride + line % stride; }

  int64_t outer, length, stride;
};

/// `sums` is one of the two, or overlaps neither.
void add_floats(float* sums, const float* a, const float* b, int64_t count);

/// Copies `count` elements, `from_stride` apart, to consecutive ones. A stride of 0 fills.
void copy_run(const Tensor& from, int64_t from_offset, int64_t from_stride, const Tensor& to,
              int64_t to_offset, int64_t count);

/// Fills all of `to`, whose element at `index` is `from`'s at first + offset_of(index, strides).
void copy_strided(const Tensor& from, int64_t first, const Shape& strides, const Tensor& to);

/// The remainder that is never negative.
inline int64_t modulo(int64_t a, int64_t period) { return (a % period + period) % period; }

/// Folds an index into [0, extent), as mirrors at the centres of the first and last elements would.
inline int64_t reflect(int64_t index, int64_t extent) {
  if (extent == 1) return 0;
  const int64_t phase = modulo(index, 2 * extent - 2);
  return phase < extent ? phase : 2 * extent - 2 - phase;
}

/// a / b rounded up, and 0 where a is negative. b is positive.
inline int64_t steps_to_cover(int64_t a, int64_t b) { return a > 0 ? (a - 1) / b + 1 : 0; }

}  // namespace samebit
