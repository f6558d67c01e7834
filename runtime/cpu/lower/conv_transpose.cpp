#include "kernels/pack.hpp"
#include "runtime/cpu/lower/general_conv.hpp"
#include "runtime/cpu/lower/int8_conv.hpp"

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

/// Computes some rows of one phase.
using PhaseKernel = std::function<void(const kernels::ConvImages&, Range, const Work&)>;

/// Each packing of the layer has a number of its own.
int64_t variant_of(const Phase& y, const Phase& x, int64_t row_taps, int64_t pixels) {
  return (y.first_tap * (row_taps + 1) + x.first_tap) * 2 + (pixels > 1 ? 1 : 0);
}

/// These two add the phase's weights and scratch to the step.
PhaseKernel float_phase(Lowering& lowering, const Phase& y, const Phase& x, int64_t pixels,
                        const FusedEpilogue& fused, Step& step) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const int64_t groups = lowering.layer().as<op::ConvTranspose>()->groups;
  const auto packed = lowering.packed(
      lowering.input(1), variant_of(y, x, weights.shape[weights.shape.rank() - 1], pixels),
      [&] { return pack_phase(kernels, weights, groups, y, x, pixels); }, lowering.weight_format());
  const ConvShape shape{
      y.axis, x.axis, groups, weights.shape[0] / groups, weights.shape[1] * pixels, bool(fused.addend())};
  const DenseConv dense(lowering, shape, kernels.thin_conv && suits_thin_conv(kernels, shape), packed, fused,
                        pixels);
  step.parts = std::ssize(packed->panels);
  step.scratch_bytes = std::max(step.scratch_bytes, dense.scratch_bytes());
  step.weight_bytes += packed->bytes;
  return [dense, &kernels](const auto&... arguments) { dense.run(kernels, arguments...); };
}

PhaseKernel int8_phase(Lowering& lowering, const Phase& y, const Phase& x, int64_t pixels,
                       const FusedEpilogue& fused, Step& step) {
  // Integer sums are the same in any order, so the taps are taken backwards, and walk the input forwards.
  const auto forwards = [](kernels::Axis axis) {
    axis.pad -= (axis.taps - 1) * axis.dilation;
    axis.dilation = -axis.dilation;
    return axis;
  };
  const auto last_tap = [](const Phase& phase) {
    return phase.first_tap + (phase.axis.taps - 1) * phase.tap_step;
  };
  Int8Filters filters = int8_filters(lowering, forwards(y.axis), forwards(x.axis));
  const int64_t row_taps = filters.weights.shape[filters.weights.shape.rank() - 1];
  filters.first_tap = last_tap(y) * row_taps + last_tap(x);
  filters.row_step = -y.tap_step * row_taps;
  filters.column_step = -x.tap_step;
  filters.pixels = pixels;
  const Int8Product product(lowering, forwards(y.axis), forwards(x.axis), filters,
                            variant_of(y, x, row_taps, pixels), fused);
  product.describe_in(step);
  return [product, ports = step.ports.size()](const auto&... arguments) { product.run(arguments..., ports); };
}

}  // namespace

View lower(Lowering& lowering, const op::ConvTranspose& conv) {
  const Window window = window_of(conv, lowering.input_fact(0).shape, lowering.input_fact(1).shape);
  if (!fits_conv_kernels(lowering) || !lowering.has_finite_weights()) {
    const GeneralConv general{window, conv.groups, true};
    return is_built("general_conv") && fits_general_conv(lowering, general)
               ? lower_general_conv(lowering, general, lowering.view(lowering.input(0)))
               : View{};
  }
  const bool is_int8 = is_built("int8") && computes_in_integers(lowering.layer().precision);
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const kernels::Axis y = y_axis(window);
  const kernels::Axis x = x_axis(window);
  constexpr int64_t kMaxPhases = 4096;  // Each is planned as a convolution of its own.
  if (std::min(y.stride, y.output) * std::min(x.stride, x.output) > kMaxPhases ||
      (is_int8 && !can_stage(window)))
    return {};
  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  const FusedEpilogue fused(lowering, 1, lowering.constant(lowering.input(2)));
  ConvStep setup(lowering, is_int8 ? "int8 transposed conv" : "transposed conv", input, fused,
                 is_int8 ? Access::kAny : Access::kFloats);

  // Where the taps along x neither overlap nor leave gaps, one input pixel gives a run of output pixels.
  const bool tiles_row =
      x.taps == x.stride && x.dilation == 1 && x.pad == 0 && x.output == x.input * x.stride;
  const bool wide =
      tiles_row && conv.groups == 1 && !setup.adds && setup.step.ports[0].pixel_stride == weights.shape[1];
  const int64_t pixels = wide ? x.stride : 1;
  const int64_t x_phases = wide ? 1 : std::min(x.stride, x.output);

  std::vector<PhaseKernel> phases;
  for (int64_t py = 0; py < std::min(y.stride, y.output); ++py) {
    for (int64_t px = 0; px < x_phases; ++px)
      phases.push_back(
          (is_int8 ? int8_phase : float_phase)(lowering, {y, py}, {x, px}, pixels, fused, setup.step));
  }

  setup.step.min_rows = y.stride;
  setup.step.has_halo = true;
  setup.step.reach = [y](Range rows) {
    return Range{floor_divide(rows.begin + y.pad - (y.taps - 1) * y.dilation + y.stride - 1, y.stride),
                 floor_divide(rows.end - 1 + y.pad, y.stride) + 1};
  };
  setup.step.run = [=, adds = setup.adds](const Work& work) {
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
        const PhaseKernel& phase = phases[row % y.stride * x_phases + px];
        phase({phase_of(work.images[0]), work.images[1], adds ? phase_of(work.images[2]) : Image{},
               work.lookahead},
              {row / y.stride, row / y.stride + 1}, work);
      }
    }
  };
  const int64_t weight_size = is_int8 ? sizeof(float) : bytes_of(lowering.weight_format());
  return setup.finish(lowering,
                      static_cast<int64_t>(setup.step.weight_bytes) / weight_size / y.stride / x.stride);
}

}  // namespace samebit::cpu
