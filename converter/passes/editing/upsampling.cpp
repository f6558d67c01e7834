#include "converter/passes/editing/upsampling.hpp"

#include <algorithm>

#include "converter/passes/editing/selection.hpp"

namespace samebit::passes {
namespace {

bool has_sizes(const Editor& editor, const Layer& resize) {
  const ValueId sizes = optional_input(resize, 3);
  return sizes != kAbsent && editor.fact(sizes).is_fixed() && editor.fact(sizes).shape.count() > 0;
}

bool enlarges_planes(const Editor& editor, const Layer& layer, const op::Resize& resize) {
  if (resize.coordinates == op::Coordinates::TfCropAndResize || resize.aspect != op::AspectPolicy::Stretch) {
    return false;
  }
  const int rank = editor.fact(layer.inputs[0]).shape.rank();
  const auto is_spatial = [&](int64_t axis) { return resolve_axis(axis, rank) >= 2; };
  if (!std::all_of(resize.axes.begin(), resize.axes.end(), is_spatial)) return false;
  if (has_sizes(editor, layer)) return true;
  const Tensor* known = editor.constant(optional_input(layer, 2));
  if (!known || known->count() == 0) return false;
  const std::span scales(known->as<const float>(), known->count());
  return (!resize.axes.empty() || (scales[0] == 1 && scales[1] == 1)) &&
         *std::min_element(scales.begin(), scales.end()) >= 1;
}

}  // namespace

const Layer* upsampling_of(const Editor& editor, ValueId value) {
  const Layer* layer = editor.producer(value);
  const auto* resize = plain<op::Resize>(layer);
  const bool is_expand = plain<op::Expand>(layer) && editor.constant(layer->inputs[1]);
  if ((!resize && !is_expand) || !editor.has_one_reader(value) || editor.is_static(value)) return nullptr;

  const Fact& small = editor.fact(layer->inputs[0]);
  const Fact& large = editor.fact(value);
  const int rank = small.shape.rank();
  if (small.type != DataType::kFloat32 || !small.ranked || !large.ranked || rank < 3 ||
      large.shape.rank() != rank || small.shape[1] == kDynamic || small.shape[1] != large.shape[1]) {
    return nullptr;
  }
  const int64_t few = small.shape.part(2, rank).count();
  const int64_t many = large.shape.part(2, rank).count();
  if (many != kDynamic && (few == kDynamic || many <= few)) return nullptr;
  return is_expand || enlarges_planes(editor, *layer, *resize) ? layer : nullptr;
}

Layer upsampled(Editor& editor, const Layer& upsampling, ValueId x) {
  Layer layer = upsampling;
  layer.inputs[0] = x;
  const auto* resize = layer.as<op::Resize>();
  if (resize && (!resize->axes.empty() || !has_sizes(editor, layer))) return layer;

  // To both primitives, an extent of -1 means "as it is".
  ValueId& extents = layer.inputs[resize ? 3 : 1];
  const int64_t length = editor.fact(extents).shape.count();
  const int64_t channel = length - editor.fact(x).shape.rank() + 1;
  if (channel < 0) return layer;
  const ValueId before = editor.add(slice_layer(editor, extents, 0, 0, channel, layer.origins));
  const ValueId after = editor.add(slice_layer(editor, extents, 0, channel + 1, length, layer.origins));
  extents = editor.add({.primitive = op::Concat(),
                        .inputs = {before, editor.add_list({-1}), after},
                        .origins = layer.origins});
  return layer;
}

int64_t pointwise_channels(const Editor& editor, const Layer& layer) {
  const auto* conv = layer.as<op::Conv>();
  if (!conv || computes_in_integers(layer.precision) || conv->groups != 1 || !all_equal(conv->strides, 1) ||
      !all_equal(conv->pads, 0))
    return 0;
  const ValueId bias = optional_input(layer, 2);
  const Fact& weights = editor.fact(layer.inputs[1]);
  if (!weights.is_fixed() || !editor.is_static(layer.inputs[1]) ||
      (bias != kAbsent && !editor.is_static(bias)))
    return 0;
  return weights.shape.part(2, weights.shape.rank()).count() == 1 ? weights.shape[0] : 0;
}

}  // namespace samebit::passes
