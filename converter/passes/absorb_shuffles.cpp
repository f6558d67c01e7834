#include <algorithm>

#include "converter/passes/editing/channels.hpp"
#include "converter/passes/editing/selection.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// The channels that a layer picks, if it is a Gather of known channels.
Indices picked_channels(const Editor& editor, const Layer& layer) {
  const auto* gather = plain<op::Gather>(&layer);
  if (!gather || gather->indexing != op::Indexing::Slices || gather->axis != 1) return {};
  const Fact& input = editor.fact(layer.inputs[0]);
  const Tensor* indices = editor.constant(layer.inputs[1]);
  if (!indices || indices->shape.rank() != 1 || !input.ranked || input.shape[1] == kDynamic) return {};
  Indices channels = integers(*indices);
  const auto exists = [&](int64_t channel) { return channel >= 0 && channel < input.shape[1]; };
  return std::all_of(channels.begin(), channels.end(), exists) ? channels : Indices();
}

bool absorb_in_producer(Editor& editor, const Layer& gather, const Indices& channels) {
  const ValueId source = gather.inputs[0];
  const Layer* conv = editor.producer(source);
  if (!conv || !editor.has_one_reader(source) || !is_dense_conv(editor, *conv) ||
      !has_static_parameters(editor, *conv)) {
    return false;
  }
  const int64_t computed = editor.fact(conv->inputs[1]).shape[0];
  if (computed != editor.fact(source).shape[1] || std::ssize(channels) > computed) return false;
  Layer picked = with_channels(editor, *conv, channels);
  add_origins(picked, gather);
  return editor.rewrite(gather, std::move(picked));
}

/// Whether every path from `value` ends in a convolution that can take its channels in any order.
bool ends_in_dense_convs(const Editor& editor, ValueId value, int distance) {
  const std::vector<const Layer*> readers = editor.readers(value);
  return !editor.is_output(value) && std::all_of(readers.begin(), readers.end(), [&](const Layer* reader) {
    const std::vector<ValueId> reads = reader->reads();
    if (reads[0] != value || std::count(reads.begin(), reads.end(), value) != 1) return false;
    if (is_dense_conv(editor, *reader) || reader->as<op::ShapeOf>()) return true;
    return distance > 0 && works_by_channel(editor, *reader) &&
           ends_in_dense_convs(editor, reader->outputs[0], distance - 1);
  });
}

/// Makes the readers of `value` read `reordered`, whose channel i is channel `order[i]` of `value`.
void reorder_readers(Editor& editor, ValueId value, ValueId reordered, const Indices& order,
                     const Layer& gather) {
  editor.verify_alike(value, editor.fact(reordered));
  for (const Layer* reader : editor.readers(value)) {
    const bool is_last = is_dense_conv(editor, *reader) || reader->as<op::ShapeOf>();
    Layer moved = is_last ? *reader : with_channels(editor, *reader, order);
    moved.inputs[0] = reordered;
    if (value == gather.outputs[0]) add_origins(moved, gather);
    if (!is_last) {
      reorder_readers(editor, reader->outputs[0], editor.add(std::move(moved)), order, gather);
      continue;
    }
    if (reader->as<op::Conv>()) {
      moved.inputs[1] = editor.add(gather_layer(editor, moved.inputs[1], 1, order, moved.origins));
    }
    editor.rewrite(*reader, std::move(moved));
  }
}

void absorb_in_readers(Editor& editor, const Layer& gather, Indices channels) {
  // Without its order, the pick must be a range of channels, which costs nothing.
  Indices sorted = channels;
  std::sort(sorted.begin(), sorted.end());
  const int64_t first = sorted.front();
  const int64_t end = first + std::ssize(sorted);
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end() || sorted.back() != end - 1 ||
      !ends_in_dense_convs(editor, gather.outputs[0], kMaxDistance)) {
    return;
  }
  ValueId range = gather.inputs[0];
  if (end - first < editor.fact(range).shape[1]) {
    range = editor.add(slice_layer(editor, range, 1, first, end, gather.origins));
  }
  for (int64_t& channel : channels) channel -= first;
  reorder_readers(editor, gather.outputs[0], range, inverse(channels), gather);
}

}  // namespace

/// A Gather of channels disappears into the weights of the convolution before it, or of those after it.
void absorb_shuffles(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const Indices channels = picked_channels(editor, layer);
    if (channels.empty() || editor.is_static(layer.outputs[0])) return;
    if (!absorb_in_producer(editor, layer, channels)) absorb_in_readers(editor, layer, channels);
  });
}

}  // namespace samebit::passes
