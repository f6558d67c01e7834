#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {

/// Where a condition is known, the branch that is taken joins the main graph and the other disappears.
void resolve_branches(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    // A Switch that is certainly not taken is dead, and so never visited.
    if (layer.as<op::Switch>() && editor.constant(layer.inputs[1])) editor.bypass(layer, layer.inputs[0]);
    if (!layer.as<op::Merge>()) return;
    for (const int side : {0, 1}) {
      if (editor.fact(layer.inputs[side]).dead) editor.bypass(layer, layer.inputs[1 - side]);
    }
  });
}

}  // namespace samebit::passes
