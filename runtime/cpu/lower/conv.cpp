#include "kernels/pack.hpp"
#include "runtime/cpu/lower/conv_step.hpp"
#include "runtime/platform/cpu.hpp"

namespace samebit::cpu {
namespace {

View lower_dense(Lowering& lowering, const Window& window, const View& input, const Tensor& weights,
                 int64_t groups) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const int64_t depth = weights.shape[1];
  const int64_t taps = window.kernel.count();
  const auto packed = lowering.packed(
      lowering.input(1), 0,
      [&] {
        kernels::PanelLayout layout =
            kernels::lay_out_panels(kernels, groups, taps, depth, weights.shape[0] / groups);
        PackedWeights result(std::move(layout.panels), layout.floats);
        for (const kernels::Panel& panel : result.panels) {
          kernels::pack_filters(kernels, panel, result.data(),
                                weights.as<float>() + panel.output_channel * depth * taps, depth, taps);
        }
        return result;
      },
      lowering.weight_format());
  ConvStep setup(lowering, taps == 1 ? "pointwise" : "conv", input, Access::kFloats);
  const DenseConv dense(lowering, y_axis(window), x_axis(window), depth, packed, setup);
  if (dense.thin) {
    setup.step.kernel = "thin conv";
    setup.step.min_rows = std::max(setup.step.min_rows, dense.thin->rows_at_once / 2);
    set_access(setup.step, lowering, Access::kConverts);
  }
  set_reach(setup.step, dense.conv.y);
  setup.step.parts = std::ssize(packed->panels);
  setup.step.weights = dense.weights->data();
  setup.step.weight_bytes = packed->bytes;
  setup.step.scratch_bytes = dense.scratch_bytes();
  setup.step.run = [dense, &kernels, adds = setup.adds](const Work& work) {
    dense.run(kernels, conv_images(work, adds), work.rows, work);
  };
  return setup.finish(lowering, packed->count() / (dense.thin ? 3 : 1));
}

View lower_winograd(Lowering& lowering, const Window& window, const View& input, const Tensor& weights) {
  using kernels::Winograd;
  const kernels::Kernels& kernels = lowering.kernels();
  const int64_t depth = weights.shape[1];
  const auto packed = lowering.packed(lowering.input(1), 0, [&] {
    kernels::PanelLayout layout =
        kernels::lay_out_panels(kernels, 1, Winograd::kPositions, depth, weights.shape[0]);
    PackedWeights result(std::move(layout.panels), layout.floats);
    for (const kernels::Panel& panel : result.panels) {
      kernels::pack_winograd(kernels, panel, result.data(),
                             weights.as<float>() + panel.output_channel * depth * 9, depth);
    }
    return result;
  });
  ConvStep setup(lowering, "winograd", input, Access::kAny);
  const FusedEpilogue::Built built = setup.fused.build();
  const Tensor zeros = Tensor::zeros(DataType::kFloat32, {depth});
  const kernels::Conv conv{y_axis(window),        x_axis(window),    depth,
                           packed->panels.data(), zeros.as<float>(), built.epilogue};

  // The weights are read once per group of tiles, so those that come from far away want larger groups.
  const size_t cache = level2_cache_bytes();
  const Winograd tiling{Winograd::kTileGroup * (packed->bytes <= cache / 2   ? 1
                                                : packed->bytes <= 8 * cache ? 2
                                                                             : 4)};
  Step& step = setup.step;
  step.row_tile = Winograd::kTile * conv.y.dilation;
  step.min_rows = step.row_tile * divide_up(tiling.tiles_at_once * 2 / 3,
                                            divide_up(conv.x.output, Winograd::kTile) * conv.y.dilation);
  step.has_halo = true;
  step.reach = [y = conv.y, tile = step.row_tile](Range rows) {
    const Range whole = whole_tiles(rows, tile);
    return Range{whole.begin - y.pad, whole.end - y.pad + 2 * y.dilation};
  };
  step.parts = std::ssize(packed->panels);
  step.weight_bytes = packed->bytes;
  step.scratch_bytes = tiling.scratch_floats(depth, conv.panels[0].channels) * sizeof(float);
  step.run = [conv, tiling, packed, built, zeros, adds = setup.adds,
              kernel = kernels.winograd](const Work& work) {
    kernel(conv, tiling, packed->data(), conv_images(work, adds), work.rows, work.parts,
           reinterpret_cast<float*>(work.scratch));
  };
  const int64_t transforms = 16 * (depth + weights.shape[0]);
  return setup.finish(lowering, packed->count() / 16 + transforms);
}

}  // namespace

View lower(Lowering& lowering, const op::Conv& conv) {
  if (!fits_conv_kernels(lowering)) return {};
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const Window window = window_of(conv, lowering.fact(lowering.input(0)).shape, weights.shape);
  const Shape no_padding = Shape::filled(window.input.rank(), 0);
  if ((window.pad_begin != no_padding || window.pad_end != no_padding) && !lowering.has_finite_weights())
    return {};

  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  if (conv.algorithm == op::Algorithm::Winograd) return lower_winograd(lowering, window, input, weights);
  if (conv.groups > 1 && weights.shape[1] == 1 && y_axis(window).taps <= kernels::Depthwise::kMaxRows) {
    return lower_depthwise(lowering, window, input, weights);
  }
  return lower_dense(lowering, window, input, weights, conv.groups);
}

}  // namespace samebit::cpu
