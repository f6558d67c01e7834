#include "gpu/lowering.hpp"
#include "runtime/primitives/geometry.hpp"

namespace samebit::gpu {

View lower_view(Lowering& lowering) {
  const Layer& layer = lowering.layer();
  const Shape& shape = lowering.result_shape();
  if (is_one_of<op::Elementwise, op::Switch, op::Expand>(layer.primitive))
    return lowering.read(0).broadcast_to(shape);
  if (layer.as<op::Merge>()) return lowering.read(lowering.input(0).dead ? 1 : 0);
  if (const auto* transpose = layer.as<op::Transpose>()) {
    Order axes;
    for (const int64_t axis : transpose->order) axes.push_back(resolve_axis(axis, shape.rank()));
    return lowering.read(0).transposed(axes);
  }
  if (layer.as<op::Slice>()) {
    const SliceGeometry cut = slice_geometry(lowering.input_tensors());
    View view = lowering.read(0);
    for (int axis = 0; axis < shape.rank(); ++axis)
      view = view.sliced(axis, cut.start[axis], shape[axis], cut.step[axis]);
    return view;
  }
  if (!is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>(layer.primitive)) return {};
  const View input = lowering.read(0);
  if (const std::optional<View> view = input.reshaped(shape)) return *view;
  return *lowering.copied(input, row_major(input.rank()), Padded::kNo).reshaped(shape);
}

View lower(Lowering& lowering, const op::Concat& concat) {
  const int axis = resolve_axis(concat.axis, lowering.result_shape().rank());
  std::vector<View> pieces;
  size_t leader = 0;
  int64_t most = -1;
  for (size_t i = 0; i < lowering.layer().inputs.size(); ++i) {
    const Fact& fact = lowering.input(i);
    if (fact.shape.count() == 0) continue;
    pieces.push_back(lowering.read(i));
    // The result is laid out like the largest piece that the model computes.
    const int64_t weight = fact.is_constant() ? 0 : fact.shape.count();
    if (weight > most) leader = pieces.size() - 1;
    most = std::max(most, weight);
  }

  const View whole = lowering.plain_result(pieces[leader].order(), Padded::kYes);
  int64_t start = 0;
  for (const View& piece : pieces) {
    const View slot = whole.sliced(axis, start, piece.shape[axis]);
    start += piece.shape[axis];
    if (piece.storage != slot.storage || piece.offset != slot.offset) lowering.map("copy", {slot}, piece);
  }
  return whole;
}

}  // namespace samebit::gpu
