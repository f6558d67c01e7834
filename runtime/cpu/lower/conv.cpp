#include <numeric>

#include "kernels/pack.hpp"
#include "runtime/cpu/lower/epilogue.hpp"
#include "runtime/cpu/lower/window.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

/// Enough for six full tiles, so that a ragged one at the end costs little.
constexpr int64_t kMinPixels = 48;

constexpr int64_t kThinScratchFloats = 48 << 10;

bool is_finite(const Tensor& weights) {
  // An infinite exponent carries into the sign bit.
  uint32_t carries = 0;
  for (const float weight : std::span(weights.as<float>(), weights.count())) {
    carries |= (std::bit_cast<uint32_t>(weight) & 0x7F800000U) + 0x00800000U;
  }
  return carries >> 31 == 0;
}

/// The kernels need float32 images, and weights and a bias that are known now.
bool fits_kernels(Lowering& lowering) {
  return is_float_image(lowering.results()[0]) && lowering.constant(lowering.input(1)) &&
         (lowering.input(2) == kAbsent || lowering.constant(lowering.input(2)));
}

/// Empty outside fp16-math.
kernels::Blocks blocks_of(const Layer& layer, int64_t row_taps, int64_t depth) {
  if (half_block(layer) == 0) return {};
  const ConvBlocks blocks =
      ConvBlocks::of(layer.block, row_taps, depth, layer.as<op::ConvTranspose>() != nullptr);
  return {blocks.taps * depth, blocks.taps * blocks.channels};
}

/// What every convolution's step starts from.
struct Setup {
  FusedEpilogue fused;
  View result;
  Step step;
  bool adds;

  Setup(Lowering& lowering, const char* kernel, const View& input, Access access)
      : fused(lowering, 1, lowering.constant(lowering.input(2))),
        result(lowering.result(innermost(input.rank(), 1))),
        adds(fused.addend()) {
    std::vector<View> views{as_image(result), as_image(input)};
    if (adds) views.push_back(as_image(fused.addend()));
    step = image_step(kernel, views);
    require_pixels(step, kMinPixels);
    set_access(step, lowering, access);
  }

  View finish(Lowering& lowering, int64_t packed_floats_per_pixel) {
    // Two multiply-adds a cycle, and about two cycles to finish and store a vector.
    const int64_t pixels = result.shape.count() / result.shape[1];
    step.cycles = static_cast<double>(pixels) *
                  lowering.sweep_cycles(packed_floats_per_pixel / 2 + 2 * result.shape[1]);
    lowering.add(std::move(step));
    return result;
  }
};

/// A Conv for the kernels, with all that it points to.
struct DenseConv {
  kernels::Conv conv;
  std::optional<kernels::ThinConv> thin;
  std::shared_ptr<const PackedWeights> weights;
  std::shared_ptr<const void> epilogue_owner;
  Tensor zeros;

  /// Its channels are those of `pixels` neighbouring pixels of the result.
  DenseConv(const Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x, int64_t depth,
            std::shared_ptr<const PackedWeights> packed, const Setup& setup, int64_t pixels = 1)
      : conv{y, x, depth, packed->panels.data()},
        weights(std::move(packed)),
        zeros(Tensor::zeros(DataType::kFloat32, {depth})) {
    conv.blocks = blocks_of(lowering.layer(), x.taps, depth);
    if (!setup.adds && conv.blocks.length == 0 && is_thin(lowering.kernels())) {
      // That kernel broadcasts its few weights from memory.
      weights = std::make_shared<PackedWeights>(weights->converted(lowering.kernels(), Format::kFloat));
      conv.panels = weights->panels.data();
      // Enough rows to fill a tile, and to copy each input row about once, as far as the cache allows.
      const int64_t filling = divide_up(kernels::ThinConv::kSlack * 2, x.output);
      const int64_t fitting = kThinScratchFloats / (depth * x.output) - kernels::ThinConv::span(y);
      thin = {std::min(y.output, std::max(filling, std::min(fitting, 4 * kernels::ThinConv::span(y))))};
    }
    const FusedEpilogue::Built built = setup.fused.build(pixels, thin ? kernels::kMaxLanes : 1);
    conv.zeros = zeros.as<float>();
    conv.weight_format = weights->format;
    conv.epilogue = built.epilogue;
    epilogue_owner = built.owner;
  }

  /// Whether so few lanes would be busy across the channels that it pays to transpose the input.
  bool is_thin(const kernels::Kernels& kernels) const {
    const int64_t channels = conv.panels[0].channels;
    const int64_t taps = conv.y.taps * conv.x.taps;
    return weights->panels.size() == 1 && channels <= kernels::ThinConv::kMaxChannels && taps > 0 &&
           channels * (taps > 1 ? 2 : 4) <= kernels.lanes && conv.y.stride == 1 && conv.x.stride == 1 &&
           conv.x.output >= kernels.lanes && kernels::ThinConv::span(conv.x) <= conv.x.output &&
           kernels::ThinConv::span(conv.y) <= conv.y.output;
  }

  size_t scratch_bytes() const {
    return thin ? thin->scratch_floats(conv) * sizeof(float)
                : conv.y.taps * conv.x.taps * sizeof(kernels::Run);
  }

  void run(const kernels::Kernels& kernels, const kernels::ConvImages& images, Range rows,
           const Work& work) const {
    if (thin)
      return kernels.thin_conv(conv, *thin, weights->data(), images, rows,
                               reinterpret_cast<float*>(work.scratch));
    kernels.conv(conv, weights->data(), images, rows, work.parts,
                 reinterpret_cast<kernels::Run*>(work.scratch));
  }
};

View lower_depthwise(Lowering& lowering, const Window& window, View input, const Tensor& weights) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const int64_t channels = weights.shape[0];
  if (channels > input.shape[1]) {
    // Several outputs per input: repeat the inputs, so that every lane has its own.
    std::vector<int32_t> index(channels);
    for (int64_t c = 0; c < channels; ++c) index[c] = static_cast<int32_t>(c / (channels / input.shape[1]));
    Shape shape = input.shape;
    shape[1] = channels;
    const View repeated = lowering.temporary(input.type, shape, innermost(input.rank(), 1));
    lowering.add(gather_step(kernels, repeated, input, 1, std::move(index)));
    input = repeated;
  }

  const int64_t taps = window.kernel.count();
  const int64_t floats = (channels + kernels.lanes - 1) / kernels.lanes * kernels.lanes * taps;
  const auto packed = lowering.packed(
      lowering.input(1), 0,
      [&] {
        PackedWeights result({}, floats);
        kernels::pack_depthwise(kernels, result.data(), weights.as<float>(), channels, taps);
        return result;
      },
      kernels.format);
  Setup setup(lowering, "depthwise", input, Access::kAny);
  const FusedEpilogue::Built built = setup.fused.build();
  kernels::Depthwise conv{y_axis(window), x_axis(window), channels, packed->data(), built.epilogue};
  const int64_t block_rows = blocks_of(lowering.layer(), conv.x.taps, 1).length / conv.x.taps;
  for (int64_t ky = 0; block_rows > 0 && ky < conv.y.taps; ky += block_rows) conv.block_starts |= 1U << ky;
  set_reach(setup.step, conv.y);
  setup.step.weights = packed->data();
  setup.step.weight_bytes = packed->bytes;
  setup.step.run = [conv, packed, owner = built.owner, adds = setup.adds, kernel = kernels.depthwise](
                       const Work& work) { kernel(conv, conv_images(work, adds), work.rows); };
  return setup.finish(lowering, floats);
}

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
  Setup setup(lowering, taps == 1 ? "pointwise" : "conv", input, Access::kFloats);
  const DenseConv dense(lowering, y_axis(window), x_axis(window), depth, packed, setup);
  if (dense.thin) {
    setup.step.kernel = "thin conv";
    setup.step.min_rows = std::max(setup.step.min_rows, dense.thin->rows_at_once / 2);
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
  Setup setup(lowering, "winograd", input, Access::kAny);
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

/// The outputs of a transposed convolution that lie `offset` past a multiple of the stride. They are a plain
/// convolution with every `tap_step`-th tap, which walks the input backwards.
struct Phase {
  kernels::Axis axis;
  int64_t first_tap = 0;
  int64_t tap_step;

  Phase(const kernels::Axis& whole, int64_t offset)
      : tap_step(whole.stride / std::gcd(whole.stride, whole.dilation)) {
    const auto distance = [&] { return offset + whole.pad - first_tap * whole.dilation; };
    while (first_tap < whole.taps && distance() % whole.stride != 0) ++first_tap;
    axis = {whole.input,
            (whole.output - offset + whole.stride - 1) / whole.stride,
            (whole.taps - first_tap + tap_step - 1) / tap_step,
            1,
            -whole.dilation * tap_step / whole.stride,
            -distance() / whole.stride};
  }
};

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

View lower(Lowering& lowering, const op::Conv& conv) {
  if (!fits_kernels(lowering)) return {};
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const Window window = window_of(conv, lowering.fact(lowering.input(0)).shape, weights.shape);
  const Shape no_padding = Shape::filled(window.input.rank(), 0);
  if ((window.pad_begin != no_padding || window.pad_end != no_padding) && !is_finite(weights)) return {};

  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  if (conv.algorithm == op::Algorithm::Winograd) return lower_winograd(lowering, window, input, weights);
  if (conv.groups > 1 && weights.shape[1] == 1 && y_axis(window).taps <= kernels::Depthwise::kMaxRows) {
    return lower_depthwise(lowering, window, input, weights);
  }
  return lower_dense(lowering, window, input, weights, conv.groups);
}

View lower(Lowering& lowering, const op::ConvTranspose& conv) {
  if (!fits_kernels(lowering) || !is_finite(*lowering.constant(lowering.input(1)))) return {};
  const kernels::Kernels& kernels = lowering.product_kernels();
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const Window window = window_of(conv, lowering.fact(lowering.input(0)).shape, weights.shape);
  const kernels::Axis y = y_axis(window);
  const kernels::Axis x = x_axis(window);
  Setup setup(lowering, "transposed conv", lowering.contiguous(lowering.view(lowering.input(0)), 1),
              Access::kFloats);

  // Where the taps along x neither overlap nor leave gaps, one input pixel gives a run of output pixels.
  const bool tiles_row =
      x.taps == x.stride && x.dilation == 1 && x.pad == 0 && x.output == x.input * x.stride;
  const bool wide =
      tiles_row && conv.groups == 1 && !setup.adds && setup.step.ports[0].pixel_stride == weights.shape[1];
  const int64_t pixels = wide ? x.stride : 1;
  const int64_t x_phases = wide ? 1 : std::min(x.stride, x.output);

  std::vector<DenseConv> phases;
  for (int64_t py = 0; py < std::min(y.stride, y.output); ++py) {
    for (int64_t px = 0; px < x_phases; ++px) {
      const Phase down(y, py);
      const Phase across(x, px);
      const int64_t variant = (down.first_tap * (x.taps + 1) + across.first_tap) * 2 + (wide ? 1 : 0);
      const auto packed = lowering.packed(
          lowering.input(1), variant,
          [&] { return pack_phase(kernels, weights, conv.groups, down, across, pixels); },
          lowering.weight_format());
      phases.emplace_back(lowering, down.axis, across.axis, weights.shape[0] / conv.groups, packed, setup,
                          pixels);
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
  return setup.finish(lowering, static_cast<int64_t>(setup.step.weight_bytes) /
                                    bytes_of(lowering.weight_format()) / y.stride / x.stride);
}

}  // namespace samebit::cpu
