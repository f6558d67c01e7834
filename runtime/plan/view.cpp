#include "runtime/plan/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>

namespace samebit {

Order row_major(int rank) {
  Order order = Shape::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order innermost(int rank, int axis) {
  Order order = row_major(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Shape dense_strides(const Shape& shape, const Order& order) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

Order View::order() const {
  Order axes = row_major(rank());
  const auto key = [&](int64_t axis) {
    // A repeated axis may go anywhere, and an axis of extent 1 has the stride of the one outside it.
    const int64_t stride = strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]);
    return std::tuple(-stride, shape[axis] == 1, axis);
  };
  for (int64_t* next = axes.begin(); next != axes.end(); ++next) {
    std::iter_swap(next,
                   std::min_element(next, axes.end(), [&](int64_t a, int64_t b) { return key(a) < key(b); }));
  }
  return axes;
}

bool View::is_row_major() const {
  const Shape dense = shape.strides();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

View View::transposed(const Order& axes) const {
  View view = *this;
  for (int i = 0; i < rank(); ++i) {
    view.shape[i] = shape[axes[i]];
    view.strides[i] = strides[axes[i]];
  }
  return view;
}

View View::sliced(int axis, int64_t start, int64_t extent, int64_t step) const {
  View view = *this;
  view.offset += start * strides[axis];
  view.shape[axis] = extent;
  if (extent > 1) view.strides[axis] *= step;
  return view;
}

View View::broadcast_to(const Shape& target) const {
  View view{storage, type, target, Shape::filled(target.rank(), 0), offset};
  for (int axis = 0; axis < rank(); ++axis) {
    const int to = axis + target.rank() - rank();
    if (shape[axis] == target[to]) view.strides[to] = strides[axis];
  }
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  View view{storage, type, target, target, offset};
  // From the innermost axis out, each new axis is cut from a run of evenly spaced elements.
  int from = rank();
  int64_t run = 1;
  int64_t stride = 1;
  for (int axis = target.rank() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--from] == 1) continue;
      if (run == 1) stride = strides[from];
      if (strides[from] != stride * run) return std::nullopt;
      run *= shape[from];
    }
    view.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return view;
}

}  // namespace samebit
