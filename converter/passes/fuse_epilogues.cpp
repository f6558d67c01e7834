#include <algorithm>

#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {

/// An Elementwise layer becomes the expression of the Conv, ConvTranspose, MatMul or Resize before it.
void fuse_epilogues(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Elementwise>()) return;
    // The latest producer has all the other tensors ready when it runs.
    std::vector<ValueId> reads = layer.reads();
    std::stable_sort(reads.begin(), reads.end(),
                     [&](ValueId a, ValueId b) { return editor.position(a) > editor.position(b); });
    for (const ValueId value : reads) {
      const Layer* producer = fusable_producer(editor, value, layer);
      if (!producer || producer->as<op::Elementwise>()) continue;
      std::optional<Layer> both = fused(editor, *producer, layer);
      if (both && editor.rewrite(layer, *std::move(both))) return;
    }
  });
}

}  // namespace samebit::passes
