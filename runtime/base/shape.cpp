#include "runtime/base/shape.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"

namespace samebit {

Shape::Shape(std::span<const int64_t> extents) {
  for (const int64_t extent : extents) push_back(extent);
}

Shape Shape::filled(int64_t rank, int64_t extent) {
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(extent);
  return shape;
}

void Shape::push_back(int64_t extent) {
  if (rank_ == kMaxRank) fail_limit(Limit::kRank, text("a tensor has more than ", kMaxRank, " axes"));
  extents_[rank_++] = extent;
}

bool Shape::is_fixed() const { return std::find(begin(), end(), kDynamic) == end(); }

int64_t Shape::count() const {
  int64_t product = 1;
  for (const int64_t extent : *this) {
    // Extents of 0 are left out here so that the strides of an empty tensor cannot overflow either.
    if (extent > 0) product = checked_multiply(product, extent);
  }
  if (std::find(begin(), end(), 0) != end()) return 0;
  return is_fixed() ? product : kDynamic;
}

Shape Shape::strides() const {
  Shape result = *this;
  int64_t stride = 1;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    result[axis] = stride;
    stride = checked_multiply(stride, extents_[axis]);
  }
  return result;
}

bool Shape::operator==(const Shape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

int resolve_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " does not exist in a tensor of rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& extent = result[axis + result.rank() - shorter.rank()];
    const int64_t other = shorter[axis];
    if (other == 1 || other == extent) continue;
    if (extent == 1 || extent == kDynamic) {
      extent = other;
    } else {
      require(other == kDynamic, "shapes ", a, " and ", b, " do not broadcast");
    }
  }
  return result;
}

bool next_index(Shape& index, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows: ", a, " + ", b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows: ", a, " * ", b);
  return product;
}

}  // namespace samebit
