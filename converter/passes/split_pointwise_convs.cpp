#include <algorithm>

#include "converter/passes/editing/selection.hpp"
#include "converter/passes/editing/upsampling.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

Layer sum_of(ValueId a, ValueId b, const std::vector<Origin>& origins) {
  const Expression add = {{.a = 0}, {.a = 1}, {.opcode = Opcode::kAdd, .a = 0, .b = 1}};
  return {op::Elementwise(), {a}, {}, add, {b}, origins};
}

/// The share of a convolution's sum that comes from some of its input channels, which `x` holds.
Layer share_of(Editor& editor, const Layer& conv, ValueId x, const std::vector<int64_t>& channels) {
  Layer share = without_expression(conv);
  share.inputs[0] = x;
  share.inputs[1] = editor.add(gather_layer(editor, conv.inputs[1], 1, channels, conv.origins));
  return share;
}

void split(Editor& editor, const Layer& conv, const Layer& concat, int64_t output_channels) {
  // Each upsampled branch is a group of its own. The last group is all the others.
  struct Group {
    std::vector<ValueId> branches;
    std::vector<int64_t> channels;
  };
  std::vector<Group> groups;
  Group others;
  int64_t channel = 0;
  for (const ValueId branch : concat.inputs) {
    const int64_t count = editor.fact(branch).ranked ? editor.fact(branch).shape[1] : kDynamic;
    if (count <= 0) return;
    Group& group = upsampling_of(editor, branch) && count >= output_channels ? groups.emplace_back() : others;
    group.branches.push_back(branch);
    for (int64_t i = 0; i < count; ++i) group.channels.push_back(channel++);
  }
  if (groups.empty() || has_repeats(concat.inputs)) return;
  if (!others.branches.empty()) groups.push_back(std::move(others));

  std::optional<Layer> sum;
  for (const Group& group : groups) {
    Layer joined{.primitive = concat.primitive, .inputs = group.branches, .origins = concat.origins};
    const ValueId x = group.branches.size() == 1 ? group.branches[0] : editor.add(std::move(joined));
    Layer share = share_of(editor, conv, x, group.channels);
    if (&group != &groups.back()) share.inputs.resize(2);
    if (sum) {
      const ValueId so_far = editor.add(*std::move(sum));
      share = sum_of(so_far, editor.add(std::move(share)), conv.origins);
    }
    sum = std::move(share);
  }
  editor.rewrite(conv, conv.expression.empty() ? *sum : expression_of(conv, editor.add(*sum)));
}

}  // namespace

/// A pointwise convolution of a channel Concat becomes a sum of convolutions of its branches, where
/// `delay_upsampling` can then shrink some of them. That is how most segmentation heads end.
void split_pointwise_convs(Editor& editor) {
  editor.for_each_layer([&](const Layer& layer) {
    const int64_t channels = pointwise_channels(editor, layer);
    const ValueId input = layer.inputs[0];
    const Layer* concat = editor.producer(input);
    if (channels == 0 || !plain<op::Concat>(concat) || !editor.has_one_reader(input) ||
        !editor.fact(input).ranked)
      return;
    if (resolve_axis(concat->as<op::Concat>()->axis, editor.fact(input).shape.rank()) != 1) return;
    if (editor.has_one_reader(layer.inputs[1])) split(editor, layer, *concat, channels);
  });
}

}  // namespace samebit::passes
