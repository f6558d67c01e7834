#include "converter/passes/passes.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "converter/options/notes.hpp"
#include "converter/passes/editing/editor.hpp"
#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

using namespace passes;
using enum ConverterVersion;

struct Step {
  Pass pass;
  const char* name;
  ConverterVersion since;  ///< A plan for an earlier converter skips the step.
};

constexpr Step kSteps[] = {
    // Clear away what exporters leave, so that later passes find their patterns side by side.
    {resolve_branches, "resolve_branches", k1},
    // A quantized model's products come first, while even their small weights are still bytes.
    {keep_bytes, "keep_bytes", k4},
    {recognize_int8_products, "recognize_int8_products", k4},
    {fold_constants, "fold_constants", k1},
    {simplify_expressions, "simplify_expressions", k1},
    {drop_identities, "drop_identities", k1},
    {merge_duplicates, "merge_duplicates", k1},
    {simplify_trivial_windows, "simplify_trivial_windows", k1},
    {drop_expands, "drop_expands", k1},
    // Layout. Shuffles come first, since merging their Reshapes with neighbours would hide them.
    {recognize_shuffles, "recognize_shuffles", k1},
    {fold_constants, "fold_constants", k1},
    {sink_transposes, "sink_transposes", k1},
    {merge_views, "merge_views", k1},
    {fold_pads, "fold_pads", k1},
    {merge_views, "merge_views", k1},
    {drop_identities, "drop_identities", k1},
    {merge_duplicates, "merge_duplicates", k1},
    {delay_upsampling, "delay_upsampling", k1},
    // Each activation becomes one layer and joins its own convolution, before a sum of two can claim it.
    {fuse_activations, "fuse_activations", k1},
    {simplify_expressions, "simplify_expressions", k1},
    {recognize_activations, "recognize_activations", k1},
    {drop_identities, "drop_identities", k1},
    {fuse_epilogues, "fuse_epilogues", k1},
    // What is left is fused with itself, and offered to the convolutions again.
    {fuse_elementwise, "fuse_elementwise", k1},
    {push_through_concats, "push_through_concats", k1},
    {fuse_elementwise, "fuse_elementwise", k1},
    {fuse_epilogues, "fuse_epilogues", k1},
    {simplify_expressions, "simplify_expressions", k1},
    {recognize_activations, "recognize_activations", k1},
    {drop_identities, "drop_identities", k1},
    // Weights.
    {fold_affine, "fold_affine", k1},
    {absorb_shuffles, "absorb_shuffles", k1},
    {remove_dead_channels, "remove_dead_channels", k3},
    // After the folding, since a batch norm could not reach the weights through the sum that this makes.
    {split_pointwise_convs, "split_pointwise_convs", k1},
    {delay_upsampling, "delay_upsampling", k1},
    {drop_expands, "drop_expands", k1},
    {fuse_epilogues, "fuse_epilogues", k1},
    {choose_algorithms, "choose_algorithms", k1},
    {fold_quantizers, "fold_quantizers", k4},
    {use_vector_functions, "use_vector_functions", k5},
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

void run(const Step& step, Editor& editor) {
  try {
    step.pass(editor);
  } catch (const Failure& failure) {
    if (failure.error().code != ErrorCode::kInternal) throw;
    fail(ErrorCode::kInternal, "the pass ", step.name, " is at fault: ", failure.error().message,
         ". Please report this; --no-optimize avoids it");
  }
}

}  // namespace

void optimize(Conversion& conversion, const Constraints& constraints) {
  for (Layer& layer : conversion.graph.layers) {
    if (!layer.body) continue;
    Conversion body{*layer.body};
    optimize(body, {.converter = constraints.converter, .is_loop_body = true});
    layer.body = std::make_shared<Graph>(std::move(body.graph));
    for (const std::string& note : body.notes) conversion.notes.push_back(text(layer.label(), ": ", note));
  }

  const NodeOrder order = node_order(conversion.graph);
  Editor editor(std::move(conversion.graph), constraints);
  for (const Step& step : kSteps) {
    if (step.since > constraints.converter) continue;
    run(step, editor);
    if (!editor.changed()) continue;
    // A simpler graph may have more that can be inferred. The old editor's memory is freed first.
    Graph simpler = std::exchange(editor, Editor({})).finish();
    editor = Editor(std::move(simpler), constraints);
  }
  if (const int64_t zeroed = zero_tiny_weights(editor)) {
    conversion.notes.push_back(text("zeroed ", count_of(zeroed, "weight"),
                                    " smaller than 2^-60, which would make slow subnormal numbers"));
  }
  conversion.graph = std::move(editor).finish();
  for (Layer& layer : conversion.graph.layers) sort_origins(layer, order);
}

}  // namespace samebit
