#pragma once

#include <optional>

#include "runtime/base/tensor.hpp"

namespace samebit {

/// Axes, from the outermost in memory to the innermost.
using Order = Shape;

Order row_major(int rank);
/// Row-major, but with one axis moved innermost. Channels-last is `innermost(rank, 1)`.
Order innermost(int rank, int axis);
Shape dense_strides(const Shape& shape, const Order& order);

/// A tensor in its ONNX shape, laid out in one of a plan's storages. Strides and the offset count elements.
struct View {
  int storage = -1;
  DataType type = DataType::kFloat32;
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  explicit operator bool() const { return storage >= 0; }
  int rank() const { return shape.rank(); }
  Order order() const;
  /// Whether neighbours along `axis` are neighbours in memory.
  bool is_contiguous(int axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  bool is_row_major() const;
  bool has_elements_of(const View& other) const {
    return storage == other.storage && offset == other.offset && shape == other.shape &&
           strides == other.strides;
  }

  View transposed(const Order& axes) const;
  View sliced(int axis, int64_t start, int64_t extent, int64_t step = 1) const;
  View broadcast_to(const Shape& target) const;
  /// Nothing where the strides cannot express it.
  std::optional<View> reshaped(const Shape& target) const;
};

}  // namespace samebit
