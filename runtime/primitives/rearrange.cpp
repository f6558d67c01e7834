#include <algorithm>

#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit {
namespace {

Shape permute(const Shape& values, std::span<const int64_t> order) {
  Shape result;
  for (const int64_t axis : resolve_axes(order, values.rank())) result.push_back(values[axis]);
  return result;
}

/// An axis of fewer than two elements gets a step of 1, so that no step can make a stride overflow.
void slice_axis(SliceGeometry& slice, int64_t axis, int64_t start, int64_t end, int64_t step) {
  const int64_t extent = slice.output[axis];
  if (extent == 0) return;
  const int64_t highest = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, highest);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, highest);
  const int64_t count =
      step > 0 ? steps_to_cover(end - start, step) : steps_to_cover(start - end, -std::max(step, -extent));
  slice.start[axis] = count > 0 ? start : 0;
  slice.step[axis] = count > 1 ? step : 1;
  slice.output[axis] = count;
}

SliceGeometry plan_slice(const Shape& x, const List& starts, const List& ends, const List& axes,
                         const List& steps) {
  SliceGeometry slice = {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 1), x};
  const int64_t count = axes.present() ? axes.size() : std::max(starts.size(), ends.size());
  if (count == kDynamic || !axes.knows_all()) {
    slice.output = Shape::filled(x.rank(), kDynamic);
    return slice;
  }
  starts.require_size(count, "starts");
  ends.require_size(count, "ends");
  steps.require_size(count, "steps");
  const Shape named = resolve_axes(axes, count, x.rank());
  for (int i = 0; i < named.rank(); ++i) {
    require(!steps.knows(i) || steps[i] != 0, "a step is 0");
    if (x[named[i]] != kDynamic && starts.knows(i) && ends.knows(i) && (!steps.present() || steps.knows(i))) {
      slice_axis(slice, named[i], starts[i], ends[i], steps.present() ? steps[i] : 1);
    } else {
      slice.output[named[i]] = kDynamic;
    }
  }
  return slice;
}

}  // namespace

SliceGeometry slice_geometry(std::span<const Tensor> inputs) {
  const rules::Call call = {inputs};
  return plan_slice(inputs[0].shape, List(inputs[1]), List(inputs[2]), List(call.optional(3)),
                    List(call.optional(4)));
}

namespace rules {

TensorType infer(const op::Transpose& transpose, const Inputs& in) {
  in.expect(1);
  return {in[0].type, permute(in.shape(0, std::ssize(transpose.order), "the input"), transpose.order)};
}

void run(const op::Transpose& transpose, const Call& call) {
  const Tensor& x = call.inputs[0];
  copy_strided(x, 0, permute(x.shape.strides(), transpose.order), call.outputs[0]);
}

TensorType infer(const op::Slice&, const Inputs& in) {
  in.expect(3, 2);
  const List starts = in.integers(1, "starts");
  const List ends = in.integers(2, "ends");
  const List axes = in.integers(3, "axes");
  const List steps = in.integers(4, "steps");
  if (!in[0].ranked) return {in[0].type};
  return {in[0].type, plan_slice(in[0].shape, starts, ends, axes, steps).output};
}

void run(const op::Slice&, const Call& call) {
  const SliceGeometry slice = slice_geometry(call.inputs);
  Shape strides = call.inputs[0].shape.strides();
  const int64_t first = offset_of(slice.start, strides);
  for (int axis = 0; axis < strides.rank(); ++axis) strides[axis] *= slice.step[axis];
  copy_strided(call.inputs[0], first, strides, call.outputs[0]);
}

TensorType infer(const op::Expand&, const Inputs& in) {
  in.expect(2);
  const List target = in.integers(1, "the shape");
  if (!in[0].ranked || target.size() == kDynamic) return {in[0].type};
  Shape shape = Shape::filled(target.size(), kDynamic);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!target.knows(axis)) continue;
    require(target[axis] >= -1, "the shape has an extent of ", target[axis]);
    shape[axis] = target[axis] == -1 ? 1 : target[axis];
  }
  return {in[0].type, broadcast(in[0].shape, shape)};
}

void run(const op::Expand&, const Call& call) {
  const Tensor& y = call.outputs[0];
  copy_strided(call.inputs[0], 0, broadcast_strides(call.inputs[0].shape, y.shape.rank()), y);
}

TensorType infer(const op::Concat& concat, const Inputs& in) {
  const DataType type = in[0].type;
  std::optional<Shape> first;
  for (size_t i = 0; i < in.size(); ++i) {
    in.require_type(i, type, "every input");
    if (in[i].ranked && !first) first = in[i].shape;
  }
  if (!first) return {type};
  const int joined = resolve_axis(concat.axis, first->rank());
  Shape shape = *first;
  shape[joined] = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    const Shape part = in.shape(i, shape.rank(), "every input");
    for (int axis = 0; axis < shape.rank(); ++axis) {
      int64_t& extent = shape[axis];
      if (axis == joined) {
        extent = extent == kDynamic || part[axis] == kDynamic ? kDynamic : checked_add(extent, part[axis]);
      } else {
        require(compatible(extent, part[axis]), "cannot join ", *first, " and ", part, " along axis ",
                joined);
        extent = std::max(extent, part[axis]);
      }
    }
  }
  return {type, shape};
}

void run(const op::Concat& concat, const Call& call) {
  const Tensor& y = call.outputs[0];
  const int axis = resolve_axis(concat.axis, y.shape.rank());
  const Lines lines(y.shape, axis);
  int64_t written = 0;
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    for (const Tensor& x : call.inputs) {
      const int64_t count = x.shape[axis] * lines.stride;
      copy_run(x, outer * count, 1, y, written, count);
      written += count;
    }
  }
}

}  // namespace rules
}  // namespace samebit
