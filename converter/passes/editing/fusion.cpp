#include "converter/passes/editing/fusion.hpp"

#include "converter/passes/editing/expression_graph.hpp"

namespace samebit::passes {

bool has_epilogue(const Editor& editor, const Layer& layer) {
  return is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Resize>(layer.primitive) &&
         editor.fact(layer.inputs[0]).type == DataType::kFloat32;
}

const Layer* fusable_producer(const Editor& editor, ValueId value, const Layer& reader) {
  const Layer* producer = editor.producer(value);
  if (!producer || !editor.has_one_reader(value)) return nullptr;
  const ValueId output = reader.outputs[0];
  // Work that is done once at load, or once for many elements, must not be done again for each.
  if (editor.is_static(value) != editor.is_static(output)) return nullptr;
  if (is_repeated(editor.fact(value), editor.fact(output))) return nullptr;
  // Inference knows some elements of this shape arithmetic, and might not see them through a longer one.
  if (editor.fact(value).value) return nullptr;
  // One integer or bool would take the whole expression off the vector kernels.
  if (has_float32_expression(*producer) != has_float32_expression(reader)) return nullptr;
  if (producer->as<op::Elementwise>()) return producer;
  return has_epilogue(editor, *producer) && has_float32_expression(reader) ? producer : nullptr;
}

std::optional<Layer> fused(const Editor& editor, const Layer& producer, const Layer& reader) {
  const ValueId between = producer.outputs[0];
  const ExpressionGraph first(editor, producer);
  ExpressionGraph terms =
      ExpressionGraph(editor, reader).rewritten([&](ExpressionGraph& out, const Term& term) {
        return term.tensor == between ? std::optional(out.include(first)) : std::nullopt;
      });
  // The reader may use the value for its shape alone.
  terms.include(first);
  terms.drop_tensor(between);

  Layer layer = producer;
  layer.outputs = reader.outputs;
  add_origins(layer, reader);
  return terms.stored_in(editor, std::move(layer));
}

}  // namespace samebit::passes
