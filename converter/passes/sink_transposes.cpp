#include <algorithm>

#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

using Order = std::vector<int64_t>;

/// Enough for an activation that is spelled out, and few enough to keep the pass linear.
constexpr size_t kLayersAhead = 16;

bool ignores_layout(const Layer& layer) { return layer.as<op::Elementwise>() || plain<op::Softmax>(&layer); }

/// The Transpose whose order all of the layer's tensors, constants aside, have just been put in. Or null.
const Layer* common_transpose(const Editor& editor, const Layer& layer) {
  const Layer* common = nullptr;
  for (const ValueId value : layer.reads()) {
    if (!editor.fact(value).ranked) return nullptr;
    if (editor.is_static(value)) continue;
    const Layer* producer = editor.producer(value);
    const auto* transpose = plain<op::Transpose>(producer);
    if (!transpose || (common && common->as<op::Transpose>()->order != transpose->order)) return nullptr;
    common = producer;
  }
  const bool keeps_rank =
      common && editor.fact(layer.outputs[0]).shape.rank() == editor.fact(common->outputs[0]).shape.rank();
  return keeps_rank ? common : nullptr;
}

bool reaches_inverse(const Editor& editor, ValueId value, const Order& order) {
  std::vector<ValueId> ahead = {value};
  for (size_t i = 0; i < std::min(ahead.size(), kLayersAhead); ++i) {
    for (const Layer* reader : editor.readers(ahead[i])) {
      const auto* transpose = reader->as<op::Transpose>();
      if (transpose && transpose_order(*transpose) == inverse(order)) return true;
      if (ignores_layout(*reader)) ahead.push_back(reader->outputs[0]);
    }
  }
  return false;
}

/// Whether the layer could join a convolution, if the Transpose did not stand between them.
bool follows_epilogue(const Editor& editor, const Layer& layer, const Layer& transpose) {
  const Layer* source = &transpose;
  for (size_t i = 0; i < kLayersAhead && (source == &transpose || source->as<op::Elementwise>()); ++i) {
    source = editor.producer(source->inputs[0]);
    if (!source) return false;
  }
  return layer.as<op::Elementwise>() && has_float32_expression(layer) && has_epilogue(editor, *source);
}

Layer transpose_layer(ValueId x, const Order& order, const std::vector<Origin>& origins) {
  return {.primitive = op::Transpose{.order = order}, .inputs = {x}, .origins = origins};
}

/// The tensor that a Transpose by `order` would make `value` of.
ValueId untransposed(Editor& editor, ValueId value, const Order& order, const Layer& reader) {
  if (!editor.is_static(value)) return editor.producer(value)->inputs[0];
  op::Unsqueeze unsqueeze;
  const size_t missing = order.size() - editor.fact(value).shape.rank();
  for (size_t axis = 0; axis < missing; ++axis) unsqueeze.axes.push_back(static_cast<int64_t>(axis));
  if (missing > 0) value = editor.add({.primitive = unsqueeze, .inputs = {value}, .origins = reader.origins});
  return editor.add(transpose_layer(value, inverse(order), reader.origins));
}

}  // namespace

/// Moves a Transpose down past element-wise layers and Softmax, where it will meet its inverse or is in the
/// way of a fusion.
void sink_transposes(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const Layer* transpose = ignores_layout(layer) ? common_transpose(editor, layer) : nullptr;
    if (!transpose) return;
    const Order order = transpose_order(*transpose->as<op::Transpose>());
    if (!reaches_inverse(editor, layer.outputs[0], order) && !follows_epilogue(editor, layer, *transpose))
      return;

    Layer early = layer;
    early.inputs = {untransposed(editor, layer.inputs[0], order, layer)};
    for (ValueId& operand : early.operands) operand = untransposed(editor, operand, order, layer);
    if (auto* softmax = early.as<op::Softmax>()) {
      softmax->axis = order[resolve_axis(softmax->axis, static_cast<int>(order.size()))];
    }
    editor.rewrite(layer, transpose_layer(editor.add(std::move(early)), order, transpose->origins));
  });
}

}  // namespace samebit::passes
