#include "converter/passes/passes.hpp"

#include <algorithm>
#include <map>

#include "converter/passes/editing/editor.hpp"
#include "runtime/graph/failure.hpp"

namespace samebit {
namespace {

using namespace passes;

constexpr Pass kPasses[] = {
    // Clear away what exporters leave, so that later passes find their patterns side by side.
    resolve_branches,
    fold_constants,
    simplify_expressions,
    drop_identities,
    merge_duplicates,
    lower_trivial_windows,
    drop_expands,
    // Layout. Shuffles come first, since merging their Reshapes with neighbours would hide them.
    recognize_shuffles,
    fold_constants,
    sink_transposes,
    merge_views,
    fold_pads,
    merge_views,
    drop_identities,
    merge_duplicates,
    delay_upsampling,
    // Each activation becomes one layer and joins its own convolution, before a sum of two can claim it.
    fuse_activations,
    simplify_expressions,
    recognize_activations,
    drop_identities,
    fuse_epilogues,
    // What is left is fused with itself, and offered to the convolutions again.
    fuse_elementwise,
    push_through_concats,
    fuse_elementwise,
    fuse_epilogues,
    simplify_expressions,
    recognize_activations,
    drop_identities,
    // Weights.
    fold_affine,
    absorb_shuffles,
    // After the folding, since a batch norm could not reach the weights through the sum that this makes.
    split_pointwise_convs,
    delay_upsampling,
    drop_expands,
    fuse_epilogues,
    choose_algorithms,
};

using NodeOrder = std::map<std::string, size_t>;

NodeOrder node_order(const Graph& imported) {
  NodeOrder order;
  for (const Layer& layer : imported.layers) {
    for (const Origin& origin : layer.origins) order.try_emplace(origin.node, order.size());
  }
  return order;
}

/// The node that gave a layer its primitive stays first, since it names the layer.
void sort_origins(Layer& layer, const NodeOrder& order) {
  if (layer.origins.empty()) return;
  std::stable_sort(layer.origins.begin() + (layer.as<op::Elementwise>() ? 0 : 1), layer.origins.end(),
                   [&](const Origin& a, const Origin& b) { return order.at(a.node) < order.at(b.node); });
}

}  // namespace

void optimize(Conversion& conversion) {
  const NodeOrder order = node_order(conversion.graph);
  Editor editor(std::move(conversion.graph));
  for (const Pass pass : kPasses) {
    pass(editor);
    // A simpler graph may have more that can be inferred.
    if (editor.changed()) editor = Editor(std::move(editor).finish());
  }
  if (const int64_t zeroed = zero_tiny_weights(editor)) {
    conversion.notes.push_back(text("zeroed ", zeroed, zeroed == 1 ? " weight" : " weights",
                                    " smaller than 2^-60, which would make slow subnormal numbers"));
  }
  conversion.graph = std::move(editor).finish();
  for (Layer& layer : conversion.graph.layers) sort_origins(layer, order);
}

}  // namespace samebit
