#include "converter/passes/editing/channels.hpp"

#include <algorithm>

#include "converter/passes/editing/selection.hpp"

namespace samebit::passes {

bool has_static_parameters(const Editor& editor, const Layer& layer) {
  const std::vector<ValueId> reads = layer.reads();
  const Fact& input = editor.fact(reads[0]);
  return input.ranked && std::all_of(reads.begin() + 1, reads.end(), [&](ValueId value) {
           const Fact& fact = editor.fact(value);
           return editor.is_static(value) && fact.is_fixed() && fact.shape.rank() <= input.shape.rank();
         });
}

bool is_dense_conv(const Editor& editor, const Layer& layer) {
  return layer.as<op::Conv>() && layer.as<op::Conv>()->groups == 1 && editor.is_static(layer.inputs[1]) &&
         !computes_in_integers(layer.precision);
}

bool works_by_channel(const Editor& editor, const Layer& layer) {
  if (!is_one_of<op::Conv, op::Pool, op::Elementwise>(layer.primitive) || layer.is_barrier ||
      computes_in_integers(layer.precision) || layer.outputs.size() != 1 ||
      !has_static_parameters(editor, layer)) {
    return false;
  }
  const int64_t channels = editor.fact(layer.inputs[0]).shape[1];
  // An operand may broadcast one channel to many.
  if (editor.fact(layer.outputs[0]).shape[1] != channels) return false;
  const op::Conv* conv = layer.as<op::Conv>();
  return !conv || (conv->groups == channels && editor.fact(layer.inputs[1]).shape[0] == channels);
}

Layer with_channels(Editor& editor, Layer layer, const Indices& channels) {
  const int rank = editor.fact(layer.inputs[0]).shape.rank();
  for (ValueId& parameter : std::span(layer.inputs).subspan(1)) {
    if (parameter != kAbsent)
      parameter = editor.add(gather_layer(editor, parameter, 0, channels, layer.origins));
  }
  for (ValueId& operand : layer.operands) {
    if (const std::optional<int> axis = varying_axis(editor.fact(operand), rank, 1)) {
      operand = editor.add(gather_layer(editor, operand, *axis, channels, layer.origins));
    }
  }
  return layer;
}

}  // namespace samebit::passes
