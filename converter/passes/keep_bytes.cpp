#include "converter/passes/editing/layers.hpp"
#include "converter/passes/editing/quantization.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

bool pads_with_zeros(const Editor& editor, const Layer& layer) {
  const auto* pad = plain<op::Pad>(&layer);
  if (!pad || pad->mode != op::PadMode::Constant) return false;
  const Tensor* fill = editor.constant(optional_input(layer, 2));
  return optional_input(layer, 2) == kAbsent || (fill && *fill->as<float>() == 0);
}

void sink_dequantizer(Editor& editor, const Layer& layer, const Layer& source,
                      const Dequantizer& dequantizer) {
  Layer moved = layer;
  moved.inputs[0] = dequantizer.bytes;
  // Unless the scale makes some of them infinite, bytes are in the order of their numbers.
  if (layer.as<op::ArgMax>() && std::isfinite(*dequantizer.scale.as<float>() * 255)) {
    editor.rewrite(layer, std::move(moved));
    return;
  }
  const bool pads = pads_with_zeros(editor, layer);
  if (!pads && !commutes_with_quantization(layer)) return;

  if (pads) {
    Tensor zero = dequantizer.zero;
    zero.shape = {};
    moved.inputs.resize(std::max<size_t>(moved.inputs.size(), 3), kAbsent);
    moved.inputs[2] = editor.add_constant(zero);
  }
  Layer later = source;
  later.inputs = {editor.add(std::move(moved))};
  editor.rewrite(layer, std::move(later));
}

void quantize_pieces(Editor& editor, const Layer& quantizer, const Layer& concat) {
  Layer joined = concat;
  for (ValueId& piece : joined.inputs) {
    Layer early = quantizer;
    early.inputs = {piece};
    piece = editor.add(std::move(early));
  }
  editor.rewrite(quantizer, std::move(joined));
}

}  // namespace

/// In a quantized model, tensors stay bytes wherever their numbers are only moved. A DequantizeLinear moves
/// down past such layers, a QuantizeLinear moves up onto the pieces of a Concat, and the two cancel where
/// they meet with one scale.
void keep_bytes(Editor& editor) {
  if (!editor.keeps_integers()) return;
  editor.for_each_layer([&](const Layer& layer) {
    const Layer* source = editor.producer(layer.inputs[0]);
    if (!source || editor.is_static(layer.inputs[0])) return;
    const std::optional<Dequantizer> dequantizer = as_dequantizer(editor, source);
    const std::optional<ByteScale> from =
        dequantizer && source->operands.empty() ? dequantizer->for_whole_tensor() : std::nullopt;
    if (!layer.as<op::Elementwise>()) {
      if (from) sink_dequantizer(editor, layer, *source, *dequantizer);
      return;
    }
    const ExpressionGraph terms(editor, layer);
    const std::optional<Quantizer> quantizer = final_quantizer(terms);
    if (!quantizer || !layer.operands.empty() || terms[quantizer->term].opcode != Opcode::kInput) return;
    if (from == quantizer->to) {
      editor.replace(layer.outputs[0], dequantizer->bytes);
    } else if (plain<op::Concat>(source) && editor.has_one_reader(layer.inputs[0])) {
      quantize_pieces(editor, layer, *source);
    }
  });
}

}  // namespace samebit::passes
