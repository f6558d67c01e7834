#include <algorithm>
#include <map>

#include "converter/passes/editing/expression_graph.hpp"
#include "converter/passes/editing/fusion.hpp"
#include "converter/passes/editing/selection.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Each push adds a layer to every branch, so a long chain after a wide Concat would multiply the graph.
constexpr int kMaxPushes = 2;

bool can_push(const Editor& editor, const Layer& layer, const Layer& concat) {
  const Fact& joined = editor.fact(concat.outputs[0]);
  const Fact& output = editor.fact(layer.outputs[0]);
  if (!editor.has_one_reader(concat.outputs[0]) || !joined.ranked || !output.ranked ||
      joined.shape.rank() != output.shape.rank() || is_repeated(joined, output) ||
      has_repeats(concat.inputs)) {
    return false;
  }
  const int rank = joined.shape.rank();
  const int axis = resolve_axis(concat.as<op::Concat>()->axis, rank);
  for (const ValueId value : layer.reads()) {
    // A dynamic extent might turn out to be 1, which no Slice would broadcast.
    const std::optional<int> own = varying_axis(editor.fact(value), rank, axis);
    if (own && editor.fact(value).shape[*own] == kDynamic) return false;
  }
  return std::all_of(concat.inputs.begin(), concat.inputs.end(), [&](ValueId branch) {
    const Layer* producer = editor.producer(branch);
    return producer && editor.has_one_reader(branch) && !editor.is_static(branch) &&
           editor.fact(branch).ranked && editor.fact(branch).shape[axis] > 0 &&
           (has_epilogue(editor, *producer) || producer->as<op::Elementwise>()) &&
           has_float32_expression(*producer);
  });
}

void push(Editor& editor, const Layer& layer, const Layer& concat) {
  const int rank = editor.fact(concat.outputs[0]).shape.rank();
  const int axis = resolve_axis(concat.as<op::Concat>()->axis, rank);
  Layer joined = concat;
  int64_t start = 0;
  for (ValueId& branch : joined.inputs) {
    const int64_t end = start + editor.fact(branch).shape[axis];
    const auto share_of = [&](ValueId value) {
      if (value == concat.outputs[0]) return branch;
      const std::optional<int> own = varying_axis(editor.fact(value), rank, axis);
      return own ? editor.add(slice_layer(editor, value, *own, start, end, layer.origins)) : value;
    };
    Layer part = layer;
    part.inputs = {share_of(layer.inputs[0])};
    for (ValueId& operand : part.operands) operand = share_of(operand);
    branch = editor.add(std::move(part));
    start = end;
  }
  editor.rewrite(layer, std::move(joined));
}

}  // namespace

/// Moves an Elementwise layer from after a Concat onto each branch, where every branch can fuse it. Its
/// operands are cut to fit, constants at once and others by a Slice, which is a view.
void push_through_concats(Editor& editor) {
  std::map<ValueId, int> pushes;  // By the result of a Concat: how many layers have gone through it.
  editor.for_each_layer([&](const Layer& layer) {
    if (!layer.as<op::Elementwise>() || layer.expression.empty() || !has_float32_expression(layer)) return;
    for (const ValueId value : layer.reads()) {
      const Layer* concat = editor.producer(value);
      if (!plain<op::Concat>(concat) || pushes[value] == kMaxPushes || !can_push(editor, layer, *concat))
        continue;
      pushes[layer.outputs[0]] = pushes[value] + 1;
      return push(editor, layer, *concat);
    }
  });
}

}  // namespace samebit::passes
