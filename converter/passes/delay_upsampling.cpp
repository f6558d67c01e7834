#include <algorithm>
#include <array>

#include "converter/passes/editing/upsampling.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Whether the layer is one step of scaling or shifting by channel, such as a batch norm.
bool is_affine_by_channel(const Editor& editor, const Layer& layer) {
  if (!layer.as<op::Elementwise>() || layer.expression.empty() || !has_float32_expression(layer))
    return false;
  const Instruction& last = layer.expression.back();
  if (last.opcode != Opcode::kAdd && last.opcode != Opcode::kMultiply && last.opcode != Opcode::kFma)
    return false;
  const std::array<uint8_t, 3> arguments = {last.a, last.b, last.c};
  int uses = 0;
  for (int i = 0; i < arity(last.opcode); ++i) {
    const Instruction& argument = layer.expression[arguments[i]];
    if (arity(argument.opcode) > 0) return false;
    uses += argument.opcode == Opcode::kInput && argument.a == 0;
  }
  const Shape& input = editor.fact(layer.inputs[0]).shape;
  return uses == 1 && std::all_of(layer.operands.begin(), layer.operands.end(), [&](ValueId operand) {
           const Tensor* tensor = editor.constant(operand);
           return tensor && tensor->shape.rank() <= input.rank() && tensor->count() == input[1] &&
                  with_rank(tensor->shape, input.rank())[1] == input[1];
         });
}

}  // namespace

/// A pointwise convolution or a batch norm changes places with the upsampling before it, and so runs on
/// fewer pixels. A convolution that adds channels stays, since the upsampling would have more to do.
void delay_upsampling(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const Layer* upsampling = upsampling_of(editor, layer.inputs[0]);
    if (!upsampling || std::count(layer.operands.begin(), layer.operands.end(), layer.inputs[0]) > 0) return;
    const int64_t channels = pointwise_channels(editor, layer);
    const bool narrows = channels > 0 && channels <= editor.fact(layer.inputs[0]).shape[1];
    if (!narrows && !is_affine_by_channel(editor, layer)) return;

    Layer early = narrows ? without_expression(layer) : layer;
    early.inputs[0] = upsampling->inputs[0];
    Layer late = upsampled(editor, *upsampling, editor.add(std::move(early)));
    if (narrows && !layer.expression.empty()) late = expression_of(layer, editor.add(std::move(late)));
    editor.rewrite(layer, std::move(late));
  });
}

}  // namespace samebit::passes
