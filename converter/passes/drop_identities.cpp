#include <algorithm>

#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

bool is_identity_resize(const Editor& editor, const Layer& layer, const op::Resize& resize) {
  // These two shift the picture even at a scale of 1.
  if (resize.coordinates == op::Coordinates::TfCropAndResize ||
      resize.coordinates == op::Coordinates::TfHalfPixelForNn) {
    return false;
  }
  // A scale of 1.05 may give the same extent too, and yet sample between the pixels.
  if (const ValueId scales = optional_input(layer, 2); scales != kAbsent) {
    const Tensor* known = editor.constant(scales);
    if (!known) return false;
    const int64_t count = known->count();
    if (count > 0) return std::count(known->as<float>(), known->as<float>() + count, 1.0F) == count;
  }
  return resize.aspect == op::AspectPolicy::Stretch && editor.same_shape(layer.inputs[0], layer.outputs[0]);
}

/// Whether the primitive's result is its first input.
bool is_identity(const Editor& editor, const Layer& layer) {
  if (layer.outputs.size() != 1) return false;
  if (layer.as<op::Elementwise>()) return layer.expression.empty();
  if (layer.as<op::Concat>()) return layer.inputs.size() == 1;
  if (const auto* transpose = layer.as<op::Transpose>()) {
    const std::vector<int64_t> order = transpose_order(*transpose);
    return std::is_sorted(order.begin(), order.end());
  }
  if (layer.as<op::Pad>()) {
    const Tensor* pads = editor.constant(layer.inputs[1]);
    return pads && all_equal(integers(*pads), 0);
  }
  if (const auto* pool = layer.as<op::Pool>()) {
    return all_equal(pool->kernel, 1) && all_equal(pool->strides, 1) && all_equal(pool->pads, 0);
  }
  if (const auto axes = sliced_axes(layer, editor.facts())) return axes->empty();
  // With operands, the output's shape is not the primitive's.
  if (!layer.operands.empty()) return false;
  if (const auto* resize = layer.as<op::Resize>()) return is_identity_resize(editor, layer, *resize);
  return (only_reshapes(layer) || layer.as<op::Expand>()) &&
         editor.same_shape(layer.inputs[0], layer.outputs[0]);
}

}  // namespace

void drop_identities(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (is_identity(editor, layer)) editor.bypass(layer, layer.inputs[0]);
  });
}

}  // namespace samebit::passes
