#include <map>

#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"
#include "converter/writer/writer.hpp"

namespace samebit::passes {
namespace {

/// Equal for layers that compute the same: the bytes of a file that holds the layer alone. Short constants
/// count by their elements, since exporters write a new one for each use.
std::vector<std::byte> fingerprint(const Editor& editor, Layer layer) {
  Graph graph;
  for (auto* list : {&layer.inputs, &layer.operands}) {
    for (ValueId& value : *list) {
      const Tensor* constant = editor.constant(value);
      if (!constant || editor.producer(value) || constant->count() > kMaxInferredElements) continue;
      value = kAbsent - 1 - graph.add_value({"", *constant});
    }
  }
  layer.outputs.assign(layer.outputs.size(), 0);
  layer.origins.clear();
  graph.layers.push_back(std::move(layer));
  return write_graph(graph);
}

}  // namespace

/// Layers that do the same to the same tensors become one.
void merge_duplicates(Editor& editor) {
  std::map<std::vector<std::byte>, ValueId> seen;
  editor.for_each_layer([&](const Layer& layer) {
    const auto [entry, is_new] = seen.try_emplace(fingerprint(editor, layer), layer.outputs[0]);
    const Layer* first = is_new ? nullptr : editor.producer(entry->second);
    if (!first) return;
    Layer merged = *first;
    add_origins(merged, layer);
    editor.rewrite(*first, std::move(merged));
    for (size_t i = 0; i < layer.outputs.size(); ++i) {
      editor.replace(layer.outputs[i], first->outputs[i]);
    }
  });
}

}  // namespace samebit::passes
