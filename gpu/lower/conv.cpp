#include "gpu/lower/product.hpp"
#include "gpu/lower/tiles.hpp"

namespace samebit::gpu {
namespace {

/// Each phase of a transposed convolution is a dispatch.
constexpr int64_t kMostPhases = 256;

/// A convolution, or one phase of a transposed one. The views are channels-last.
struct Convolution {
  Target target;
  View input;
  Axis y, x;
  int64_t groups;
  ConvBlocks blocks;
  int64_t variant;
  /// Gives the weights the axes group, y, x, depth and filter.
  Arrange arrange;
};

void add_depthwise(Lowering& lowering, const Convolution& conv) {
  const auto& [target, input, y, x, groups, blocks, variant, arrange] = conv;
  const View taps = lowering.weights(1, variant, [&](const View& view) {
    return with_axes(conv.arrange(view), {1, 2, 0});
  });
  Shape batch;
  Dispatch dispatch = lowering.start("depthwise", Kernel::kDepthwise, target, input,
                                     *taps.reshaped({1, 1, y.taps * x.taps, groups}), 4, batch);
  dispatch.terms = terms_of(lowering);
  dispatch.multiply_adds = target.view.shape.count() * y.taps * x.taps;
  const auto [pixels, unrolled_taps] =
      choose_run(lowering, dispatch, x, blocks.taps, target.view.shape.count() / kQuad);
  const int64_t spacing = pixels == 1 ? 1 : x.dilation;
  dispatch.constants = {static_cast<uint32_t>(pixels), static_cast<uint32_t>(unrolled_taps),
                        static_cast<uint32_t>(pixels == 1 ? 1 : x.stride)};
  set_tile(dispatch, pixels);
  set_window(dispatch, y, x);
  set_sizes(dispatch, 12, {1, blocks.taps});
  lowering.add(std::move(dispatch),
               in_quads({input.shape[0], spacing, y.output, divide_up(x.output, pixels * spacing), groups}));
}

void add_convolution(Lowering& lowering, const char* name, const Convolution& conv) {
  const int64_t groups = conv.groups, depth = conv.input.shape[3] / groups,
                filters = conv.target.view.shape[3] / groups;
  if (depth == 1 && filters == 1) return add_depthwise(lowering, conv);

  // Image, group, y, x and channel.
  const auto by_groups = [&](const View& view) {
    View split = with_axes(view, {0, 3, 1, 2, 3});
    split.shape[1] = groups;
    split.shape[4] /= groups;
    split.strides[1] *= split.shape[4];
    return split;
  };
  const View arranged = weights_of(lowering, conv.variant, conv.arrange);
  const Shape matrices{conv.input.shape[0], groups, conv.y.taps * conv.x.taps, arranged.shape[3],
                       arranged.shape[4]};
  const View weights = arranged.reshaped(matrices.part(1, 5))->broadcast_to(matrices);
  add_product(lowering, name,
              {conv.target.transformed(by_groups), by_groups(conv.input), weights, conv.y, conv.x,
               terms_of(lowering), conv.blocks});
}

/// Splits the first axis of dense weights into groups, and gives them two spatial axes.
View by_groups(const View& weights, int64_t groups, const Axis& y, const Axis& x) {
  return *weights.reshaped({groups, weights.shape[0] / groups, weights.shape[1], y.taps, x.taps});
}

Target open_result(Lowering& lowering) {
  return product_result(lowering, terms_of(lowering), innermost(lowering.result_shape().rank(), 1),
                        bias_of(lowering));
}

}  // namespace

View lower(Lowering& lowering, const op::Conv& conv) {
  const Shape& filters = lowering.input_fact(1).shape;
  const Window window = window_of(conv, lowering.input_fact(0).shape, filters);
  if (!fits_shaders(window) || !fits_shader_loop(lowering, window.kernel.count(), filters[1])) return {};
  const Axis y = y_axis(window), x = x_axis(window);
  if (conv.algorithm == op::Algorithm::Winograd) return lower_winograd(lowering, y, x);

  const View input = channels_last(factors_of(lowering, 1));
  const Target target = open_result(lowering);
  add_convolution(
      lowering, y.taps * x.taps == 1 ? "pointwise" : "conv",
      {target.transformed(channels_last), input, y, x, conv.groups,
       ConvBlocks::of(block_of(lowering.layer()), x.taps, filters[1], false), 0, [&](const View& view) {
         return by_groups(view, conv.groups, y, x).transposed({0, 3, 4, 2, 1});
       }});
  return target.view;
}

View lower(Lowering& lowering, const op::ConvTranspose& conv) {
  const Shape& filters = lowering.input_fact(1).shape;
  const Window window = window_of(conv, lowering.input_fact(0).shape, filters);
  const int64_t depth = filters[0] / conv.groups;
  if (!fits_shaders(window) || !fits_shader_loop(lowering, window.kernel.count(), depth)) return {};
  const Axis y = y_axis(window), x = x_axis(window);
  const int64_t y_phases = std::min(y.stride, y.output), x_phases = std::min(x.stride, x.output);
  if (y_phases * x_phases > kMostPhases) return {};

  const View input = channels_last(factors_of(lowering, 1));
  const Target target = open_result(lowering);
  for (int64_t phase = 0; phase < y_phases * x_phases; ++phase) {
    const int64_t top = phase / x_phases, left = phase % x_phases;
    const Phase down(y, top), across(x, left);
    const Target part = target.transformed([&](const View& view) {
      return channels_last(view)
          .sliced(1, top, down.axis.output, y.stride)
          .sliced(2, left, across.axis.output, x.stride);
    });
    if (down.axis.taps == 0 || across.axis.taps == 0) {
      lowering.map("transposed conv", part, {});
      continue;
    }
    add_convolution(lowering, "transposed conv",
                    {part, input, down.axis, across.axis, conv.groups,
                     ConvBlocks::of(block_of(lowering.layer()), x.taps, depth, true),
                     down.first_tap * x.taps + across.first_tap, [&](const View& view) {
                       return by_groups(view, conv.groups, y, x)
                           .transposed({0, 3, 4, 1, 2})
                           .sliced(1, down.first_tap, down.axis.taps, down.tap_step)
                           .sliced(2, across.first_tap, across.axis.taps, across.tap_step);
                     }});
  }
  return target.view;
}

}  // namespace samebit::gpu
