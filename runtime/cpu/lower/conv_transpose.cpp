#include "kernels/pack.hpp"
#include "runtime/cpu/lower/conv_step.hpp"

namespace samebit::cpu {
namespace {

/// Packs one phase of weights [C][M / groups][y][x]. The channels of `pixels` neighbouring taps along x
/// become the channels of one wide pixel.
PackedWeights pack_phase(const kernels::Kernels& kernels, const Tensor& weights, int64_t groups,
                         const Phase& y, const Phase& x, int64_t pixels) {
  const int64_t depth = weights.shape[0] / groups;
  const int64_t channels = weights.shape[1];
  const int64_t all_taps = weights.shape.part(2, weights.shape.rank()).count();
  const int64_t row_taps = weights.shape[weights.shape.rank() - 1];
  const int64_t taps = y.axis.taps * x.axis.taps;
  kernels::PanelLayout layout = kernels::lay_out_panels(kernels, groups, taps, depth, channels * pixels);
  PackedWeights result(std::move(layout.panels), layout.floats);
  if (taps == 0)
    return result;  // Where the stride is longer than the kernel, some outputs get only the bias.
  std::vector<float> filters;
  for (const kernels::Panel& panel : result.panels) {
    filters.clear();
    for (int64_t c = 0; c < panel.channels; ++c) {
      const int64_t wide = (panel.output_channel + c) % (channels * pixels);
      for (int64_t i = 0; i < depth; ++i) {
        const float* filter =
            weights.as<float>() + ((panel.input_channel + i) * channels + wide % channels) * all_taps;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t ky = y.first_tap + tap / x.axis.taps * y.tap_step;
          filters.push_back(
              filter[ky * row_taps + x.first_tap + tap % x.axis.taps * x.tap_step + wide / channels]);
        }
      }
    }
    kernels::pack_filters(kernels, panel, result.data(), filters.data(), depth, taps);
  }
  return result;
}

}  // namespace

View lower(Lowering& lowering, const op::ConvTranspose& conv) {
  if (!fits_conv_kernels(lowering) || !lowering.has_finite_weights()) return {};
  const kernels::Kernels& kernels = lowering.product_kernels();
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const Window window = window_of(conv, lowering.fact(lowering.input(0)).shape, weights.shape);
  const kernels::Axis y = y_axis(window);
  const kernels::Axis x = x_axis(window);
  constexpr int64_t kMaxPhases = 4096;  // Each is planned as a convolution of its own.
  if (std::min(y.stride, y.output) * std::min(x.stride, x.output) > kMaxPhases) return {};
  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  const FusedEpilogue fused(lowering, 1, lowering.constant(lowering.input(2)));
  ConvStep setup(lowering, "transposed conv", input, fused, Access::kFloats);

  // Where the taps along x neither overlap nor leave gaps, one input pixel gives a run of output pixels.
  const bool tiles_row =
      x.taps == x.stride && x.dilation == 1 && x.pad == 0 && x.output == x.input * x.stride;
  const bool wide =
      tiles_row && conv.groups == 1 && !setup.adds && setup.step.ports[0].pixel_stride == weights.shape[1];
  const int64_t pixels = wide ? x.stride : 1;
  const int64_t x_phases = wide ? 1 : std::min(x.stride, x.output);

  const Format format = lowering.weight_format();
  std::vector<DenseConv> phases;
  for (int64_t py = 0; py < std::min(y.stride, y.output); ++py) {
    for (int64_t px = 0; px < x_phases; ++px) {
      const Phase down(y, py);
      const Phase across(x, px);
      const int64_t variant = (down.first_tap * (x.taps + 1) + across.first_tap) * 2 + (wide ? 1 : 0);
      const auto packed = lowering.packed(
          lowering.input(1), variant,
          [&] { return pack_phase(kernels, weights, conv.groups, down, across, pixels); }, format);
      const ConvShape shape{
          down.axis, across.axis, conv.groups, weights.shape[0] / conv.groups, weights.shape[1] * pixels,
          setup.adds};
      phases.emplace_back(lowering, shape, kernels.thin_conv && suits_thin_conv(kernels, shape), packed,
                          fused, pixels);
      setup.step.scratch_bytes = std::max(setup.step.scratch_bytes, phases.back().scratch_bytes());
      setup.step.weight_bytes += packed->bytes;
    }
  }

  setup.step.min_rows = y.stride;
  setup.step.parts = std::ssize(phases[0].weights->panels);
  setup.step.has_halo = true;
  setup.step.reach = [y](Range rows) {
    return Range{floor_divide(rows.begin + y.pad - (y.taps - 1) * y.dilation + y.stride - 1, y.stride),
                 floor_divide(rows.end - 1 + y.pad, y.stride) + 1};
  };
  setup.step.run = [=, &kernels, adds = setup.adds](const Work& work) {
    for (int64_t row = work.rows.begin; row < work.rows.end; ++row) {
      for (int64_t px = 0; px < x_phases; ++px) {
        const auto phase_of = [&](const Image& image) {
          return Image{image.line(row).moved(px, 0).data,
                       0,
                       image.pixel_stride * x.stride,
                       1,
                       kernels::kNoRing,
                       image.format};
        };
        const DenseConv& phase = phases[row % y.stride * x_phases + px];
        phase.run(kernels,
                  {phase_of(work.images[0]), work.images[1], adds ? phase_of(work.images[2]) : Image{},
                   work.lookahead},
                  {row / y.stride, row / y.stride + 1}, work);
      }
    }
  };
  return setup.finish(lowering,
                      static_cast<int64_t>(setup.step.weight_bytes) / bytes_of(format) / y.stride / x.stride);
}

}  // namespace samebit::cpu
