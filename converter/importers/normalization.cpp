#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

using op::ReduceKind;

float read_epsilon(Node& node) { return node.number("epsilon", 1e-5F); }

/// Shapes a parameter to broadcast along the channels of x [N, C, ...].
Ref per_channel(Ref parameter, Ref x) { return append_axes(parameter, x.rank() - 1 - parameter.rank()); }

Axes axes_from(Ref x, int64_t axis) { return axis_range(-1 - axes_after(x, axis), 0); }

Ref mean_over(Ref x, const Axes& axes) { return reduce(ReduceKind::Mean, x, axes, true); }

Ref spatial_mean(Ref x) { return x.rank() <= 2 ? x : mean_over(x, axis_range(2, x.rank())); }

/// The input in the type that stash_type asks for, or in its own if that is wider.
Ref stashed_input(Node& node) {
  const bool wide = node.element_type("stash_type") == DataType::kFloat64;
  return wide ? Ref(cast(node.input(0), DataType::kFloat64)) : node.input(0);
}

/// Normalises x [N, C, ...] by `mean`, which must give [N, C, 1, ...]. Centring before squaring keeps the
/// variance from cancelling.
template <class Mean>
Formula normalize_channels(Node& node, Ref x, Ref scale, Ref bias, Mean mean) {
  const Ref centred = x - mean(x);
  const Ref factor =
      cast(per_channel(scale, x), x.type()) / sqrt(mean(centred * centred) + read_epsilon(node));
  return fma(centred, factor, cast(per_channel(bias, x), x.type()));
}

/// Training mode, which a model keeps by design if it was built without running statistics.
void normalize_by_batch(Node& node) {
  node.warn(
      "it normalises by the statistics of its batch, as in training; if that is not meant, export the model "
      "in evaluation mode");
  const Ref x = node.input(0);
  Axes axes = axis_range(1, x.rank());
  require(!axes.empty(), "its input has no channels");
  axes[0] = 0;
  std::vector<Ref> moments;
  node.set_output(normalize_channels(node, x, node.input(1), node.input(2), [&](Ref values) {
    return moments.emplace_back(mean_over(values, axes));
  }));
  const float momentum = node.number("momentum", 0.9F);
  for (const int i : {0, 1}) {
    const Ref running = node.input(3 + i);
    const Formula latest = cast(reshape(moments[i], {-1}), running.type());
    node.set_output(1 + i, fma(running, momentum, latest * (1 - double{momentum})),
                    node.declared_type(3 + i));
  }
}

void import_batch_normalization(Node& node) {
  node.ignore("momentum");
  // With spatial=0 the parameters have more axes, and broadcast as they should.
  node.ignore("spatial");
  if (node.opset() < 7 && !node.flag("is_test"))
    node.unsupported("training mode is not supported before opset 14");
  if (node.opset() >= 7 && node.flag("training_mode")) return normalize_by_batch(node);
  const Ref x = node.input(0);
  const auto parameter = [&](int index) { return cast(node.input(index), DataType::kFloat64); };
  const Formula scale = parameter(1) / sqrt(parameter(4) + read_epsilon(node));
  const Formula shift = parameter(2) - parameter(3) * scale;
  node.set_output(fma(x, per_channel(cast(scale, x.type()), x), per_channel(cast(shift, x.type()), x)));
}

void import_image_scaler(Node& node) {
  const Ref x = node.input(0);
  const float scale = node.number("scale", 1);
  if (!node.has("bias")) return node.set_output(x * scale);
  const Ref bias = node.builder().constant(Tensor::list(node.numbers("bias")));
  node.set_output(fma(x, scale, per_channel(cast(bias, x.type()), x)));
}

void import_instance_normalization(Node& node) {
  node.set_output(normalize_channels(node, node.input(0), node.input(1), node.input(2), spatial_mean));
}

void import_group_normalization(Node& node) {
  const Ref x = stashed_input(node);
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && (x.extent(1) == kDynamic || x.extent(1) % groups == 0), "num_groups ", groups,
          " does not divide its channels");
  const Ref grouped = join(node.builder(), {groups, extent_of(x, 1) / groups});
  // Only the channels' means are regrouped, so the large tensor can keep whichever layout it has.
  const auto group_mean = [&](Ref values) {
    const Ref means = spatial_mean(values);
    const Ref by_group = reshape(means, {extent_of(x, 0), grouped});
    return reshape(expand(mean_over(by_group, {2}), {shape_of(by_group)}), {shape_of(means)});
  };
  // Before opset 21, the scale and the bias have an entry for each group.
  const auto parameter = [&](int index) {
    return node.opset() < 21 ? reshape(expand(append_axes(node.input(index), 1), {grouped}), {-1})
                             : node.input(index);
  };
  node.set_output(
      cast(normalize_channels(node, x, parameter(1), parameter(2), group_mean), node.input(0).type()));
}

void import_layer_normalization(Node& node) {
  const Ref x = stashed_input(node);
  const Axes axes = axes_from(x, node.integer("axis", -1));
  const Ref mean = mean_over(x, axes);
  const Ref centred = x - mean;
  const Ref inverse = 1 / sqrt(mean_over(centred * centred, axes) + read_epsilon(node));
  const Ref scale = node.input(1);
  const Ref bias = node.optional_input(2);
  const Formula normal = cast(centred * inverse, scale.type());
  node.set_output(bias ? fma(normal, scale, bias) : normal * scale);
  const DataType stash = node.element_type("stash_type").value_or(DataType::kFloat32);
  node.set_output(1, cast(mean, computed_type(stash)), stash);
  node.set_output(2, cast(inverse, computed_type(stash)), stash);
}

void import_skip_layer_normalization(Node& node) {
  const Ref shift = node.optional_input(3), bias = node.optional_input(4);
  const Formula joined = node.input(0) + node.input(1);
  const Ref x = bias ? joined + bias : joined;
  const Ref centred = x - mean_over(x, {-1});
  const Ref inverse = 1 / sqrt(mean_over(centred * centred, {-1}) + node.number("epsilon", 1e-12F));
  node.set_output(shift ? fma(centred * inverse, node.input(2), shift) : centred * inverse * node.input(2));
  node.set_output(3, x);
}

void import_rms_normalization(Node& node) {
  const Ref x = stashed_input(node);
  const Ref inverse = 1 / sqrt(mean_over(x * x, axes_from(x, node.integer("axis", -1))) + read_epsilon(node));
  const Ref scale = node.input(1);
  node.set_output(0, cast(x * inverse, scale.type()) * scale, node.declared_type(1));
}

void import_mean_variance_normalization(Node& node) {
  const Axes axes = node.integers("axes", {0, 2, 3});
  const Ref x = node.input(0);
  const Ref centred = x - mean_over(x, axes);
  const Ref deviation = sqrt(mean_over(centred * centred, axes)) + node.number("epsilon", 1e-9F);
  node.set_output(centred / deviation);
}

void import_lp_normalization(Node& node) {
  const bool squares = node.integer_among("p", {2, 1}) == 2;
  const Ref x = node.input(0);
  const Ref sum = reduce(ReduceKind::Sum, squares ? x * x : abs(x), {node.integer("axis", -1)}, true);
  const Ref norm = squares ? Ref(sqrt(sum)) : sum;
  node.set_output(select(equal(norm, 0), 0, x / norm));
}

/// The sum over neighbouring channels is a pool, once the channels are a spatial axis.
void import_lrn(Node& node) {
  const int64_t size = node.integer("size");
  require(size > 0, "size is ", size, ", but must be positive");
  const Ref x = node.input(0);
  const Ref squares = reshape(x * x, {extent_of(x, 0), 1, extent_of(x, 1), product(extents_of(x, 2))});
  const op::Pool pool{.kind = op::PoolKind::Sum,
                      .kernel = {size, 1},
                      .strides = {1, 1},
                      .dilations = {1, 1},
                      .pads = {(size - 1) / 2, 0, size / 2, 0}};
  const Ref sums = reshape(add_layer(pool, {squares}), {shape_of(x)});
  const double gain = node.number("alpha", 1e-4F) / static_cast<double>(size);
  node.set_output(x * power(fma(sums, gain, node.number("bias", 1)), -node.number("beta", 0.75F)));
}

/// Before opset 13, the softmax family works on all axes from `axis` on, taken as one.
template <class Along>
void import_along_axis(Node& node, Along along) {
  const Ref x = node.input(0);
  const int64_t axis = node.integer("axis", node.opset() < 13 ? 1 : -1);
  const bool is_last = axis == -1 || (x.ranked() && axes_after(x, axis) == 0);
  if (node.opset() >= 13 || is_last || constant_number(product(extents_of(x, checked_add(axis, 1)))) == 1) {
    node.set_output(along(x, axis));
  } else {
    node.set_output(reshape(along(flatten(x, axis), 1), {shape_of(x)}));
  }
}

template <bool kLog>
void import_softmax(Node& node) {
  import_along_axis(
      node, [](Ref x, int64_t axis) { return add_layer(op::Softmax{.axis = axis, .log = kLog}, {x}); });
}

void import_hardmax(Node& node) {
  import_along_axis(node, [](Ref x, int64_t axis) -> Ref {
    return cast(equal(add_layer(op::ArgMax{.axis = axis, .keep_axis = true}, {x}), positions(x, axis)),
                x.type());
  });
}

constexpr Importer kNormalizationImporters[] = {
    {"BatchNormalization", 6, "epsilon is_test momentum spatial training_mode", import_batch_normalization,
     "In training mode it uses the batch's own statistics, with a warning."},
    {"GroupNormalization", 18, "epsilon num_groups stash_type", import_group_normalization},
    {"Hardmax", 1, "axis", import_hardmax},
    {"ImageScaler", 1, "bias scale", import_image_scaler, "ONNX has retired it."},
    {"InstanceNormalization", 1, "epsilon", import_instance_normalization},
    {"LRN", 1, "alpha beta bias size", import_lrn},
    {"LayerNormalization", 1, "axis epsilon stash_type", import_layer_normalization,
     "Before opset 17 it is ONNX Runtime's operator, which is the same."},
    {"LogSoftmax", 1, "axis", import_softmax<true>},
    {"LpNormalization", 1, "axis p", import_lp_normalization},
    {"MeanVarianceNormalization", 9, "axes epsilon", import_mean_variance_normalization},
    {"RMSNormalization", 23, "axis epsilon stash_type", import_rms_normalization},
    {"Softmax", 1, "axis", import_softmax<false>},
    {"SkipLayerNormalization", 1, "epsilon", import_skip_layer_normalization,
     "Without the two outputs for training.", "com.microsoft"},
};

}  // namespace

Family normalization() { return kNormalizationImporters; }

}  // namespace samebit::importers
