#include "converter/importers/convolution.hpp"

#include <algorithm>
#include <set>

#include "converter/builder/activations.hpp"
#include "converter/builder/window.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// The number of spatial axes. The weights decide the kernel, and kernel_shape only has to agree.
size_t spatial_rank(Node& node) {
  const Ref weights = node.input(1);
  const std::vector<int64_t> kernel = node.integers("kernel_shape", {});
  if (!kernel.empty() && !weights.ranked()) return kernel.size();
  require(weights.rank() >= 3, "its weights have rank ", weights.rank(), ", but need 3 or more");
  const Shape stored = weights.fact().shape.part(2, weights.rank());
  const auto agree = [](int64_t stated, int64_t extent) { return stated == extent || extent == kDynamic; };
  require(kernel.empty() || std::equal(kernel.begin(), kernel.end(), stored.begin(), stored.end(), agree),
          "kernel_shape is ", kernel, ", but its weights have ", stored);
  return stored.rank();
}

template <class Op>
Op read_convolution(Node& node, std::optional<op::Padding> auto_pad) {
  Op convolution;
  read_window(node, spatial_rank(node), auto_pad, convolution);
  convolution.groups = node.integer("group", 1);
  return convolution;
}

Ref convolve(Node& node, Primitive primitive) {
  return add_layer(std::move(primitive), {node.input(0), node.input(1), node.optional_input(2)});
}

void import_conv(Node& node) { node.set_output(convolve(node, read_conv(node))); }

void import_conv_transpose(Node& node) {
  auto convolution = read_convolution<op::ConvTranspose>(node, read_auto_pad(node));
  const size_t rank = convolution.strides.size();
  convolution.output_padding = window_list(node, "output_padding", rank, 0);
  std::vector<int64_t>& shape = convolution.output_shape = node.integers("output_shape", {});
  // Some exporters write the batch and the channels too.
  if (shape.size() == rank + 2) shape.erase(shape.begin(), shape.begin() + 2);
  node.set_output(convolve(node, convolution));
}

void import_deform_conv(Node& node) {
  auto convolution = read_convolution<op::DeformConv>(node, std::nullopt);
  convolution.offset_groups = node.integer("offset_group", 1);
  node.set_output(add_layer(convolution, {node.input(0), node.input(1), node.input(2), node.optional_input(3),
                                          node.optional_input(4)}));
}

/// mmdeploy's, whose inputs are x, offsets, mask, weights and bias.
void import_modulated_deform_conv(Node& node) {
  const std::vector<int64_t> padding = window_list(node, "padding", 2, 0);
  const op::DeformConv convolution{.strides = window_list(node, "stride", 2, 1),
                                   .dilations = window_list(node, "dilation", 2, 1),
                                   .pads = {padding[0], padding[1], padding[0], padding[1]},
                                   .groups = node.integer("groups", 1),
                                   .offset_groups = node.integer("deform_groups", 1)};
  node.set_output(add_layer(
      convolution, {node.input(0), node.input(3), node.input(1), node.optional_input(4), node.input(2)}));
}

void import_fused_conv(Node& node) {
  using Parameters = const std::vector<float>&;
  struct Activation {
    size_t parameters;
    Formula (*apply)(const Formula&, Parameters);
  };
  const auto activation = node.choice<Activation>(
      "activation",
      {{"Identity", {0, [](const Formula& x, Parameters) { return x; }}},
       {"Relu", {0, [](const Formula& x, Parameters) { return relu(x); }}},
       {"Tanh", {0, [](const Formula& x, Parameters) { return unary(Opcode::kTanh, x); }}},
       {"Sigmoid", {0, [](const Formula& x, Parameters) { return unary(Opcode::kSigmoid, x); }}},
       {"HardSwish", {0, [](const Formula& x, Parameters) { return unary(Opcode::kHardSwish, x); }}},
       {"LeakyRelu", {1, [](const Formula& x, Parameters p) { return prelu(x, p[0]); }}},
       {"Clip", {2, [](const Formula& x, Parameters p) { return clamp(x, p[0], p[1]); }}},
       {"HardSigmoid", {2, [](const Formula& x, Parameters p) { return hard_sigmoid(x, p[0], p[1]); }}}});
  Formula sum = convolve(node, read_conv(node));
  if (const Ref residual = node.optional_input(3)) sum = sum + residual;
  const std::vector<float> parameters =
      node.has("activation_params") ? node.numbers("activation_params") : std::vector<float>{};
  require(parameters.size() >= activation.parameters, "activation_params has ", parameters.size(),
          " entries, but needs ", activation.parameters);
  node.set_output(activation.apply(sum, parameters));
}

/// With a stride of 1, an axis of the image is a sum of shifted copies, one for each tap. Each stretch that
/// the same taps reach is one expression. `columns` is [N, C, taps..., steps...].
Ref sum_along(Ref columns, int64_t tap_axis, int64_t axis, int64_t taps, int64_t dilation, int64_t pad,
              int64_t steps, int64_t extent) {
  std::set<int64_t> bounds{0, extent};
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (const int64_t step : {int64_t{0}, steps})
      bounds.insert(std::clamp<int64_t>(tap * dilation - pad + step, 0, extent));
  }
  std::vector<Ref> stretches;
  for (auto end = std::next(bounds.begin()); end != bounds.end(); ++end) {
    const int64_t begin = *std::prev(end);
    std::optional<Formula> sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t first = begin + pad - tap * dilation;
      if (first < 0 || first >= steps) continue;
      const Ref term = slice(slice(columns, tap_axis, tap, tap + 1), axis, first, first + *end - begin);
      sum = sum ? *sum + term : Formula(term);
    }
    stretches.push_back(sum.value());
  }
  return add_layer(op::Concat{.axis = axis}, stretches);
}

/// Null unless all extents are fixed, the strides are 1, and a few taps along each axis reach every pixel.
std::optional<Ref> sum_of_shifts(Ref columns, const op::Conv& window, Ref image, Ref block, Ref steps) {
  const auto extents = constant_integers(image), taps = constant_integers(block);
  if (!extents || !taps || columns.type() == DataType::kBool) return std::nullopt;
  const auto rank = std::ssize(*taps);
  constexpr int64_t kLargest = 1 << 20;
  Axes counts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = window.pads[axis], after = window.pads[rank + axis],
                  dilation = window.dilations[axis];
    const auto [least, most] = std::minmax({std::min(before, kLargest) + 1, std::min(after, kLargest) + 1,
                                            dilation, (*extents)[axis], (*taps)[axis]});
    if (window.strides[axis] != 1 || least < 1 || most > kLargest || (*taps)[axis] > kMaxOperands)
      return std::nullopt;
    if (counts.emplace_back((*extents)[axis] + before + after - ((*taps)[axis] - 1) * dilation) < dilation)
      return std::nullopt;
  }
  const Ref channels = extent_of(columns, 1) / product(block);
  Ref sum = reshape(columns, {extent_of(columns, 0), channels, block, steps});
  for (int64_t axis = 0; axis < rank; ++axis) {
    sum = sum_along(sum, 2 + axis, 2 + rank + axis, (*taps)[axis], window.dilations[axis], window.pads[axis],
                    counts[axis], (*extents)[axis]);
  }
  return squeeze(sum, axis_range(2, 2 + rank));
}

/// Adds each column's element to its place in the padded image, then cuts the padding off.
void import_col2im(Node& node) {
  Builder& builder = node.builder();
  const Ref x = node.input(0);
  const Ref image = node.input(1);
  const Ref block = node.input(2);
  const int64_t rank = image.count();
  require(rank >= 1 && rank <= kMaxRank / 2 && block.count() == rank,
          "image_shape and block_shape must have the same fixed length, from 1 to ", kMaxRank / 2);
  op::Conv window;
  read_window(node, rank, std::nullopt, window);
  const Ref before = builder.list({window.pads.begin(), window.pads.begin() + rank});
  const Ref padded = image + before + builder.list({window.pads.begin() + rank, window.pads.end()});
  const Ref reach = (block - 1) * builder.list(window.dilations) + 1;
  const Ref steps = (padded - reach) / builder.list(window.strides) + 1;

  if (const std::optional<Ref> sum = rank <= 3 ? sum_of_shifts(x, window, image, block, steps) : std::nullopt)
    return node.set_output(*sum);

  const Ref planes = join(builder, {extent_of(x, 0), extent_of(x, 1) / product(block)});
  // Has the shape [block..., steps...], like the columns.
  Ref places = scalar(builder, DataType::kInt64, 0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Ref tap = append_axes(count_to(entry(block, axis)), 2 * rank - 1 - axis);
    const Ref step = append_axes(count_to(entry(steps, axis)), rank - 1 - axis);
    places = places * entry(padded, axis) + tap * window.dilations[axis] + step * window.strides[axis];
  }
  // With the planes innermost, each place takes a whole run of elements.
  const Ref columns = transpose(reshape(x, {product(planes), product(block) * product(steps)}), {1, 0});
  const Ref by_place = add_layer(op::Scatter{.indexing = op::Indexing::Tuples, .combine = op::Combine::Add},
                                 {expand(scalar(builder, x.type(), 0), {product(padded), product(planes)}),
                                  reshape(places, {-1, 1}), columns});
  const Ref sums = transpose(by_place, {1, 0});
  node.set_output(add_layer(op::Slice{}, {reshape(sums, {planes, padded}), before, before + image,
                                          builder.list(axis_range(2, rank + 2))}));
}

constexpr Importer kConvolutionImporters[] = {
    {"Col2Im", 18, "dilations pads strides", import_col2im},
    {"Conv", 1, "auto_pad dilations group kernel_shape pads strides", import_conv},
    {"ConvTranspose", 1, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     import_conv_transpose, "An odd total padding is split by the rule of opset 11, at every opset."},
    {"DeformConv", 19, "dilations group kernel_shape offset_group pads strides", import_deform_conv,
     "Two spatial axes."},
    {"FusedConv", 1, "activation activation_params auto_pad dilations group kernel_shape pads strides",
     import_fused_conv, "With Relu, LeakyRelu, Clip, Sigmoid, Tanh, HardSigmoid or HardSwish.",
     "com.microsoft"},
    {"MMCVModulatedDeformConv2d", 1, "deform_groups dilation groups padding stride",
     import_modulated_deform_conv, "", "mmdeploy"},
};

}  // namespace

op::Conv read_conv(Node& node) { return read_convolution<op::Conv>(node, read_auto_pad(node)); }

Family convolution() { return kConvolutionImporters; }

}  // namespace samebit::importers
