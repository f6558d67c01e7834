#include <algorithm>

#include "converter/passes/editing/editor.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Whether `tensors`, broadcast together, are certain to have every axis and extent that `expanded` has.
bool covers(const Editor& editor, const std::vector<ValueId>& tensors, ValueId expanded) {
  if (!editor.fact(expanded).ranked) return false;
  const Shape& needed = editor.extents(expanded);
  for (int from_end = 1; from_end <= needed.rank(); ++from_end) {
    const int64_t extent = needed[needed.rank() - from_end];
    const auto provides = [&](ValueId value) {
      const Shape& shape = editor.extents(value);
      return editor.fact(value).ranked && shape.rank() >= from_end &&
             (extent == 1 || shape[shape.rank() - from_end] == extent);
    };
    if (std::none_of(tensors.begin(), tensors.end(), provides)) return false;
  }
  return true;
}

}  // namespace

/// An element-wise layer reads past an Expand whose work its own broadcasting does anyway.
void drop_expands(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Elementwise>()) return;
    Layer direct = layer;
    std::vector<ValueId> tensors = layer.reads();
    for (ValueId& tensor : tensors) {
      const Layer* expand = editor.producer(tensor);
      if (!plain<op::Expand>(expand)) continue;
      tensor = expand->inputs[0];
      if (covers(editor, tensors, expand->outputs[0])) {
        add_origins(direct, *expand);
      } else {
        tensor = expand->outputs[0];
      }
    }
    if (tensors == layer.reads()) return;
    direct.inputs = {tensors[0]};
    direct.operands.assign(tensors.begin() + 1, tensors.end());
    editor.rewrite(layer, std::move(direct));
  });
}

}  // namespace samebit::passes
