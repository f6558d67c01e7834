// The primitives that move no element: they only change how a tensor is looked at.

#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/geometry.hpp"

namespace samebit::cpu {
namespace {

View first_input(Lowering& lowering) { return lowering.view(lowering.input(0)); }

View reshape(Lowering& lowering) {
  const View input = first_input(lowering);
  const Shape& shape = lowering.results()[0].shape;
  if (const std::optional<View> view = input.reshaped(shape)) return *view;
  const View copy = lowering.row_major_view(input);
  return {copy.storage, copy.type, shape, shape.strides(), copy.offset};
}

}  // namespace

View lower(Lowering& lowering, const op::Elementwise& /*identity*/) { return first_input(lowering); }

View lower(Lowering& lowering, const op::Reshape& /*reshape*/) { return reshape(lowering); }

View lower(Lowering& lowering, const op::Squeeze& /*squeeze*/) { return reshape(lowering); }

View lower(Lowering& lowering, const op::Unsqueeze& /*unsqueeze*/) { return reshape(lowering); }

View lower(Lowering& lowering, const op::Transpose& transpose) {
  const View input = first_input(lowering);
  Order axes;
  for (const int64_t axis : transpose.order) axes.push_back(resolve_axis(axis, input.rank()));
  return input.transposed(axes);
}

View lower(Lowering& lowering, const op::Slice& /*slice*/) {
  const SliceGeometry geometry = slice_geometry(lowering.input_tensors());
  View view = first_input(lowering);
  for (int axis = 0; axis < view.rank(); ++axis) {
    view = view.sliced(axis, geometry.start[axis], geometry.output[axis], geometry.step[axis]);
  }
  return view;
}

View lower(Lowering& lowering, const op::Expand& /*expand*/) {
  return first_input(lowering).broadcast_to(lowering.results()[0].shape);
}

View lower(Lowering& lowering, const op::Switch& /*gate*/) { return first_input(lowering); }

View lower(Lowering& lowering, const op::Merge& /*merge*/) {
  return lowering.view(lowering.input(lowering.fact(lowering.input(0)).dead ? 1 : 0));
}

}  // namespace samebit::cpu
