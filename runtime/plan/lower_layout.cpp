// The primitives that need no kernel but a copy. Most only change how a tensor is looked at.

#include "runtime/plan/lowering_base.hpp"
#include "runtime/primitives/geometry.hpp"

namespace samebit {

View LoweringBase::lower_layout() {
  const Shape& shape = results_[0].shape;
  if (is_one_of<op::Elementwise, op::Switch, op::Expand>(layer().primitive))
    return read(0).broadcast_to(shape);
  if (layer().as<op::Merge>()) return read(input_fact(0).dead ? 1 : 0);
  if (const auto* concat = layer().as<op::Concat>())
    return lower_concat(resolve_axis(concat->axis, shape.rank()));
  if (const auto* transpose = layer().as<op::Transpose>()) {
    Order axes;
    for (const int64_t axis : transpose->order) axes.push_back(resolve_axis(axis, shape.rank()));
    return read(0).transposed(axes);
  }
  if (layer().as<op::Slice>()) {
    const SliceGeometry cut = slice_geometry(input_tensors());
    View view = read(0);
    for (int axis = 0; axis < shape.rank(); ++axis)
      view = view.sliced(axis, cut.start[axis], shape[axis], cut.step[axis]);
    return view;
  }
  if (!is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>(layer().primitive)) return {};
  const View view = read(0);
  if (const std::optional<View> reshaped = view.reshaped(shape)) return *reshaped;
  const View copy = copied(view, row_major(view.rank()));
  return {copy.storage, copy.type, shape, shape.strides(), copy.offset};
}

View LoweringBase::lower_concat(int axis) {
  std::vector<View> pieces;
  size_t leader = 0;
  int64_t most = -1;
  for (size_t i = 0; i < layer().inputs.size(); ++i) {
    if (input_fact(i).shape.count() == 0) continue;
    pieces.push_back(read(i));
    // The result is laid out like the largest piece that the model computes.
    const int64_t weight = input_fact(i).is_constant() ? 0 : input_fact(i).shape.count();
    if (weight > most) leader = pieces.size() - 1;
    most = std::max(most, weight);
  }

  // If `place` has put a piece there, the result has its memory already.
  View whole = views_[layer().outputs[0]];
  if (!whole) whole = plain_result(concat_order(input_fact(0), axis, pieces[leader].order()), Padded::kYes);
  int64_t start = 0;
  for (const View& piece : pieces) {
    const View slot = whole.sliced(axis, start, piece.shape[axis]);
    start += piece.shape[axis];
    if (piece.storage != slot.storage || piece.offset != slot.offset) copy_piece(slot, piece);
  }
  return whole;
}

}  // namespace samebit
