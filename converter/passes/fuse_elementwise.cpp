#include <algorithm>

#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Takes one Elementwise producer into `layer`, and returns whether there was one.
bool absorb_producer(Editor& editor, const Layer& layer, int max_variables) {
  for (const ValueId value : layer.reads()) {
    const Layer* producer = fusable_producer(editor, value, layer);
    if (!producer || !producer->as<op::Elementwise>()) continue;
    std::optional<Layer> both = fused(editor, *producer, layer);
    if (!both) continue;
    const auto variables =
        std::ranges::count_if(both->reads(), [&](ValueId v) { return !editor.is_static(v); });
    if (variables <= max_variables && editor.rewrite(layer, *std::move(both))) return true;
  }
  return false;
}

/// A value with several readers is absorbed too, once they have all become one layer.
void fuse(Editor& editor, int max_variables) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Elementwise>()) return;
    while (absorb_producer(editor, *editor.producer(layer.outputs[0]), max_variables)) {
    }
  });
}

}  // namespace

void fuse_activations(Editor& editor) { fuse(editor, 1); }

void fuse_elementwise(Editor& editor) { fuse(editor, kMaxOperands + 1); }

}  // namespace samebit::passes
