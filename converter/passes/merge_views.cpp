#include <algorithm>

#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

void merge_transposes(Editor& editor, const Layer& first, const Layer& second) {
  const Shape order = permuted(Shape(transpose_order(*first.as<op::Transpose>())),
                               transpose_order(*second.as<op::Transpose>()));
  if (std::is_sorted(order.begin(), order.end())) return editor.bypass(second, first.inputs[0]);
  Layer merged = second;
  merged.as<op::Transpose>()->order.assign(order.begin(), order.end());
  merged.inputs = first.inputs;
  add_origins(merged, first);
  editor.rewrite(second, std::move(merged));
}

/// A shape for Reshape that gives the layer's result from any tensor of as many elements, or kAbsent.
ValueId absolute_shape(Editor& editor, const Layer& layer) {
  const Fact& output = editor.fact(layer.outputs[0]);
  if (output.is_fixed() && output.shape.count() > 0) {
    return editor.add_list({output.shape.begin(), output.shape.end()});
  }
  if (!layer.as<op::Reshape>() || !editor.constant(layer.inputs[1])) return kAbsent;
  // A 0 copies an extent from the tensor in between.
  const std::vector<int64_t> request = integers(*editor.constant(layer.inputs[1]));
  return std::count(request.begin(), request.end(), 0) == 0 ? layer.inputs[1] : kAbsent;
}

void merge_reshapes(Editor& editor, const Layer& first, const Layer& second) {
  const ValueId source = first.inputs[0];
  if (editor.same_shape(source, second.outputs[0])) return editor.bypass(second, source);
  const ValueId shape = absolute_shape(editor, second);
  if (shape == kAbsent) return;
  Layer merged = second;
  merged.primitive = op::Reshape();
  merged.inputs = {source, shape};
  add_origins(merged, first);
  editor.rewrite(second, std::move(merged));
}

}  // namespace

/// Two Transposes or two Reshapes in a row become one, or none.
void merge_views(Editor& editor) {
  editor.for_each_layer([&](const Layer& second) {
    const Layer* first = editor.producer(second.inputs[0]);
    if (!first || !first->expression.empty() || !second.operands.empty()) return;
    if (first->as<op::Transpose>() && second.as<op::Transpose>()) merge_transposes(editor, *first, second);
    if (only_reshapes(*first) && only_reshapes(second)) merge_reshapes(editor, *first, second);
  });
}

}  // namespace samebit::passes
