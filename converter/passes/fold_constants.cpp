#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {

/// Stores the results that inference has worked out: short ones, such as shape arithmetic on fixed extents.
void fold_constants(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    for (const ValueId output : layer.outputs) {
      if (const Tensor* known = editor.constant(output)) editor.replace(output, editor.add_constant(*known));
    }
  });
}

}  // namespace samebit::passes
