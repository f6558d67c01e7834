#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"
#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::passes {
namespace {

/// Whether what a Pad fills with, which may be null, is a zero to the layer that reads it.
bool is_zero_to(const Editor& editor, const Layer& reader, const Tensor* fill) {
  const ValueId zero_point = optional_input(reader, Int8Inputs::kDataZero);
  if (zero_point == kAbsent) return !fill || fill->same_bits(Tensor::zeros(fill->type, fill->shape));
  const Tensor* zero = editor.constant(zero_point);
  return zero && zero->count() == 1 && zero_point_of(*zero, 0) == (fill ? zero_point_of(*fill, 0) : 0);
}

/// What a layer adds on each axis, if it is a Pad with zeros by known amounts.
std::optional<PadGeometry> zero_padding(const Editor& editor, const Layer* layer, const Layer& reader) {
  const auto* pad = plain<op::Pad>(layer);
  if (!pad || pad->mode != op::PadMode::Constant) return std::nullopt;
  const std::optional<std::vector<Tensor>> inputs = editor.parameters(*layer);
  const Tensor* fill = editor.constant(optional_input(*layer, 2));
  if (!inputs || !is_zero_to(editor, reader, fill)) return std::nullopt;
  return pad_geometry(*inputs);
}

/// The layer's own pads, if zeros in them mean the same as zeros in its input. They do not to a max Pool.
std::vector<int64_t>* zero_filled_pads(Layer& layer) {
  if (auto* conv = layer.as<op::Conv>())
    return conv->padding == op::Padding::Explicit ? &conv->pads : nullptr;
  auto* pool = layer.as<op::Pool>();
  // With ceil_mode, whether the last window counts depends on where the padding begins.
  if (pool->kind == op::PoolKind::Max || pool->padding != op::Padding::Explicit || pool->ceil_mode)
    return nullptr;
  if (pool->kind == op::PoolKind::Average && !all_equal(pool->pads, 0) && !pool->count_padding)
    return nullptr;
  pool->count_padding = true;
  return &pool->pads;
}

bool add_padding(Layer& layer, const PadGeometry& padding) {
  std::vector<int64_t>* pads = zero_filled_pads(layer);
  if (!pads) return false;
  const int spatial_rank = padding.before.rank() - 2;
  for (int axis = 0; axis < padding.before.rank(); ++axis) {
    const int64_t before = padding.before[axis];
    const int64_t after = padding.after[axis];
    if (before < 0 || after < 0 || (axis < 2 && (before > 0 || after > 0))) return false;
    if (axis < 2) continue;
    int64_t& begin = (*pads)[axis - 2];
    int64_t& end = (*pads)[axis - 2 + spatial_rank];
    if (before > kMaxWindowStep - begin || after > kMaxWindowStep - end) return false;
    begin += before;
    end += after;
  }
  return true;
}

}  // namespace

/// A Pad with zeros becomes part of the convolution or average that reads it, also through a Transpose.
void fold_pads(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Conv>() && !layer.as<op::Pool>()) return;
    const Layer* producer = editor.producer(layer.inputs[0]);
    const auto* transpose = plain<op::Transpose>(producer);
    const Layer* pad = transpose ? editor.producer(producer->inputs[0]) : producer;
    std::optional<PadGeometry> padding = zero_padding(editor, pad, layer);
    if (!padding) return;

    Layer folded = layer;
    folded.inputs[0] = pad->inputs[0];
    if (transpose) {
      const std::vector<int64_t> order = transpose_order(*transpose);
      padding = {permuted(padding->before, order), permuted(padding->after, order)};
      folded.inputs[0] =
          editor.add({.primitive = *transpose, .inputs = {pad->inputs[0]}, .origins = producer->origins});
    }
    add_origins(folded, *pad);
    if (add_padding(folded, *padding)) editor.rewrite(layer, std::move(folded));
  });
}

}  // namespace samebit::passes
