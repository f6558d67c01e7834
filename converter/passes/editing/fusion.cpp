#include "converter/passes/editing/fusion.hpp"

#include "converter/passes/editing/quantization.hpp"

namespace samebit::passes {

namespace {

/// Whether both together make each byte of one tensor another, which the runtime looks up in a table.
bool form_a_table(const Editor& editor, const Layer& producer, const Layer& reader) {
  const auto is_of_source = [&](ValueId value) {
    return value == producer.inputs[0] || value == producer.outputs[0];
  };
  return producer.as<op::Elementwise>() && producer.operands.empty() &&
         is_byte(editor.fact(producer.inputs[0]).type) && is_byte(editor.fact(reader.outputs[0]).type) &&
         std::ranges::all_of(reader.reads(), is_of_source);
}

}  // namespace

bool has_epilogue(const Editor& editor, const Layer& layer) {
  const bool is_int8 =
      computes_in_integers(layer.precision) && optional_input(layer, Int8Inputs::kScale) != kAbsent;
  return is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Resize>(layer.primitive) &&
         (is_int8 || editor.fact(layer.inputs[0]).type == DataType::kFloat32);
}

const Layer* fusable_producer(const Editor& editor, ValueId value, const Layer& reader) {
  const Layer* producer = editor.producer(value);
  const bool keeps_integers = editor.keeps_integers();
  // Each reader can widen bytes for itself more cheaply than it could read floats.
  const bool is_cheap = keeps_integers && !editor.is_static(value) && as_dequantizer(editor, producer);
  if (!producer || !(editor.has_one_reader(value) || is_cheap)) return nullptr;
  const ValueId output = reader.outputs[0];
  // Work that is done once at load, or once for many elements, must not be done again for each.
  if (editor.is_static(value) != editor.is_static(output)) return nullptr;
  if (is_repeated(editor.fact(value), editor.fact(output))) return nullptr;
  // Inference knows some elements of this shape arithmetic, and might not see them through a longer one.
  if (editor.fact(value).value) return nullptr;
  if (keeps_integers && is_byte(editor.fact(value).type) && !editor.is_static(value))
    return form_a_table(editor, *producer, reader) ? producer : nullptr;
  if (keeps_integers && (has_vector_expression(*producer) || has_vector_expression(reader))) {
    const bool has_room = producer->as<op::Elementwise>() || has_epilogue(editor, *producer);
    return has_room && has_vector_expression(*producer) && has_vector_expression(reader) ? producer : nullptr;
  }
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
