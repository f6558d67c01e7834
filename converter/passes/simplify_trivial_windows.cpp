#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"
#include "runtime/primitives/geometry.hpp"

namespace samebit::passes {
namespace {

/// Bounds the memory that the taps of a Resize take here.
constexpr int64_t kMaxResizedElements = int64_t{1} << 26;

void simplify_whole_pool(Editor& editor, const Layer& layer, const op::Pool& pool) {
  const Fact& input = editor.fact(layer.inputs[0]);
  if (layer.outputs.size() != 1 || !input.ranked || !input.shape.part(2, input.shape.rank()).is_fixed())
    return;
  const Window window = window_of(pool, input.shape);
  if (window.kernel != window.input || !all_equal(window.dilation, 1) || !all_equal(window.pad_begin, 0) ||
      !all_equal(window.pad_end, 0)) {
    return;
  }
  op::Reduce reduce;
  reduce.kind = pool.kind == op::PoolKind::Max       ? op::ReduceKind::Max
                : pool.kind == op::PoolKind::Average ? op::ReduceKind::Mean
                                                     : op::ReduceKind::Sum;
  for (int axis = 2; axis < input.shape.rank(); ++axis) reduce.axes.push_back(axis);
  reduce.keep_axes = true;
  Layer reduction = layer;
  reduction.primitive = reduce;
  editor.rewrite(layer, std::move(reduction));
}

void simplify_resize_of_one_pixel(Editor& editor, const Layer& layer, const op::Resize& resize) {
  const Fact input = editor.fact(layer.inputs[0]);
  const Fact output = editor.fact(layer.outputs[0]);
  std::optional<std::vector<Tensor>> inputs = editor.parameters(layer);
  if (!inputs || !input.is_fixed() || !output.is_fixed() || output.shape.count() > kMaxResizedElements)
    return;
  const std::vector<ResizeTaps> axes = resize_taps(resize, *inputs, output.shape);
  for (int axis = 0; axis < input.shape.rank(); ++axis) {
    if (!axes[axis].identity && (input.shape[axis] != 1 || !axes[axis].outside.empty())) return;
  }
  const ValueId shape = editor.add_list({output.shape.begin(), output.shape.end()});
  editor.rewrite(layer,
                 {.primitive = op::Expand(), .inputs = {layer.inputs[0], shape}, .origins = layer.origins});
}

}  // namespace

/// The two ends of global pooling: a Pool over the whole picture becomes a Reduce, and a Resize of one pixel
/// an Expand.
void simplify_trivial_windows(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (const auto* pool = layer.as<op::Pool>()) simplify_whole_pool(editor, layer, *pool);
    if (const auto* resize = plain<op::Resize>(&layer)) simplify_resize_of_one_pixel(editor, layer, *resize);
  });
}

}  // namespace samebit::passes
