#include <algorithm>
#include <cmath>

#include "converter/passes/editing/channels.hpp"
#include "converter/passes/editing/selection.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Marks the channels of `value` that some weight multiplies. Returns false unless every path from it ends in
/// a dense convolution with known weights.
bool mark_live(const Editor& editor, ValueId value, int distance, std::vector<bool>& live) {
  const std::vector<const Layer*> readers = editor.readers(value);
  return !editor.is_output(value) && std::ranges::all_of(readers, [&](const Layer* reader) {
    const std::vector<ValueId> reads = reader->reads();
    if (reads[0] != value || std::ranges::count(reads, value) != 1) return false;
    if (!is_dense_conv(editor, *reader)) {
      return distance > 0 && works_by_channel(editor, *reader) &&
             mark_live(editor, reader->outputs[0], distance - 1, live);
    }
    const Tensor* weights = editor.constant(reader->inputs[1]);
    if (!weights || weights->type != DataType::kFloat32 || weights->count() == 0) return false;
    const int64_t taps = weights->shape.part(2, weights->shape.rank()).count();
    for (int64_t i = 0;
         i < weights->count() && (i % (taps * std::ssize(live)) != 0 || std::ranges::count(live, false) > 0);
         ++i) {
      if (!(std::abs(weights->as<float>()[i]) < kSmallestWeight)) live[i / taps % std::ssize(live)] = true;
    }
    return true;
  });
}

/// The live channels, and as many dead ones as fill up the last vector, which costs the same either way.
Indices kept_channels(const std::vector<bool>& live) {
  const int64_t count = std::ranges::count(live, true);
  int64_t spare = (count <= 4 ? 4 : (count + 7) / 8 * 8) - count;
  Indices kept;
  for (int64_t channel = 0; channel < std::ssize(live); ++channel) {
    if (live[channel] || spare-- > 0) kept.push_back(channel);
  }
  return kept;
}

/// Makes the readers of `value` read `narrowed`, which has only the kept channels.
void narrow_readers(Editor& editor, ValueId value, ValueId narrowed, const Indices& kept) {
  for (const Layer* reader : editor.readers(value)) {
    const bool is_last = is_dense_conv(editor, *reader);
    Layer moved = is_last ? *reader : with_channels(editor, *reader, kept);
    moved.inputs[0] = narrowed;
    if (is_last) {
      moved.inputs[1] = editor.add(gather_layer(editor, moved.inputs[1], 1, kept, moved.origins));
      editor.rewrite(*reader, std::move(moved));
      continue;
    }
    if (auto* conv = moved.as<op::Conv>()) conv->groups = std::ssize(kept);
    narrow_readers(editor, reader->outputs[0], editor.add(std::move(moved)), kept);
  }
}

}  // namespace

/// A convolution does not compute the channels that the next ones would multiply by nothing but zeros. That
/// changes a result only where such a channel is infinite or NaN.
void remove_dead_channels(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const ValueId output = layer.outputs[0];
    if (!is_dense_conv(editor, layer) || !has_static_parameters(editor, layer) || editor.is_static(output))
      return;
    const int64_t channels = editor.fact(layer.inputs[1]).shape[0];
    if (channels == 0 || channels != editor.fact(output).shape[1]) return;
    std::vector<bool> live(channels);
    if (!mark_live(editor, output, kMaxDistance, live)) return;
    const Indices kept = kept_channels(live);
    if (std::ssize(kept) < channels)
      narrow_readers(editor, output, editor.add(with_channels(editor, layer, kept)), kept);
  });
}

}  // namespace samebit::passes
