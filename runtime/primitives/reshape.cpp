#include <algorithm>

#include "runtime/primitives/rules.hpp"

namespace samebit::rules {
namespace {

/// Where exactly one extent is open, works it out from the element count. Axes that are `copied` from the
/// input cancel, so they may be dynamic or empty.
void complete(Shape& shape, const Shape& x, const Shape& copied) {
  Shape from = x;
  Shape to = shape;
  for (const int64_t axis : copied) from[axis] = to[axis] = 1;
  if (std::count(to.begin(), to.end(), kDynamic) != 1 || !from.is_fixed()) return;
  const auto open = std::find(to.begin(), to.end(), kDynamic) - to.begin();
  to[open] = 1;
  if (to.count() == 0) return;
  if (from.count() % to.count() == 0) {
    shape[open] = from.count() / to.count();
  } else if (x.count() == 0) {
    shape[open] = 0;
  } else {
    require(!x.is_fixed(), "cannot reshape ", x, " to ", shape);
  }
}

}  // namespace

TensorType infer(const op::ShapeOf&, const Inputs& in) {
  in.expect(1);
  return {DataType::kInt64, Shape{in[0].ranked ? in[0].shape.rank() : kDynamic}};
}

void run(const op::ShapeOf&, const Call& call) {
  const Shape& shape = call.inputs[0].shape;
  std::copy(shape.begin(), shape.end(), call.outputs[0].as<int64_t>());
}

TensorType infer(const op::Reshape& reshape, const Inputs& in) {
  in.expect(2);
  const Fact& x = in[0];
  const List target = in.integers(1, "the shape");
  if (target.size() == kDynamic) return {x.type};
  Shape shape = Shape::filled(target.size(), kDynamic);
  Shape copied;
  int inferred = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!target.knows(axis)) continue;
    require(target[axis] >= -1, "the shape has an extent of ", target[axis]);
    if (target[axis] == -1) {
      require(++inferred == 1, "the shape has more than one extent of -1");
    } else if (target[axis] != 0 || reshape.allow_zero) {
      shape[axis] = target[axis];
    } else if (x.ranked) {
      require(axis < x.shape.rank(), "the shape copies axis ", axis, ", which ", x.shape, " lacks");
      shape[axis] = x.shape[axis];
      copied.push_back(axis);
    }
  }
  if (x.ranked) complete(shape, x.shape, copied);
  if (x.is_fixed() && target.knows_all()) {
    require(shape.is_fixed() && shape.count() == x.shape.count(), "cannot reshape ", x.shape, " to ", shape);
  }
  return {x.type, shape};
}

TensorType infer(const op::Squeeze& squeeze, const Inputs& in) {
  in.expect(1);
  const Fact& x = in[0];
  if (!x.ranked || (squeeze.axes.empty() && !x.is_fixed())) return {x.type};
  const Shape axes = resolve_axes(squeeze.axes, x.shape.rank());
  Shape shape;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    if (contains(axes, axis)) {
      require(compatible(x.shape[axis], 1), "cannot squeeze axis ", axis, " of ", x.shape);
    } else if (!squeeze.axes.empty() || x.shape[axis] != 1) {
      shape.push_back(x.shape[axis]);
    }
  }
  return {x.type, shape};
}

TensorType infer(const op::Unsqueeze& unsqueeze, const Inputs& in) {
  in.expect(1);
  const Fact& x = in[0];
  if (!x.ranked) return {x.type};
  Shape shape = Shape::filled(x.shape.rank() + std::ssize(unsqueeze.axes), 1);
  const Shape axes = resolve_axes(unsqueeze.axes, shape.rank());
  for (int axis = 0, from = 0; axis < shape.rank(); ++axis) {
    if (!contains(axes, axis)) shape[axis] = x.shape[from++];
  }
  return {x.type, shape};
}

}  // namespace samebit::rules
