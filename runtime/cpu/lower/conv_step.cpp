#include "runtime/cpu/lower/conv_step.hpp"

#include "runtime/cpu/lower/int8_conv.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

/// Enough for six full tiles, so that a ragged one at the end costs little.
constexpr int64_t kMinPixels = 48;

constexpr int64_t kThinScratchFloats = 48 << 10;

}  // namespace

bool fits_conv_kernels(const Lowering& lowering) {
  if (computes_in_integers(lowering.layer().precision) && !fits_int8_kernels(lowering)) return false;
  return is_float_image(lowering.results()[0]) && lowering.constant(lowering.input(1)) &&
         (lowering.input(2) == kAbsent || lowering.constant(lowering.input(2)));
}

kernels::Blocks blocks_of(const Layer& layer, int64_t row_taps, int64_t depth) {
  if (half_block(layer) == 0) return {};
  const ConvBlocks blocks =
      ConvBlocks::of(layer.block, row_taps, depth, layer.as<op::ConvTranspose>() != nullptr);
  return {blocks.taps * depth, blocks.taps * blocks.channels};
}

bool pays_to_widen_panels(const Lowering& lowering, const kernels::Conv& conv) {
  return conv.weight_format == Format::kHalf && conv.blocks.length == 0 &&
         conv.y.output * conv.x.output > kernels::Conv::kFewPixels &&
         conv.panel_bytes() <= static_cast<int64_t>(lowering.cache_bytes() / 2);
}

bool suits_depthwise(const kernels::Kernels& /*kernels*/, const ConvShape& shape) {
  return shape.groups > 1 && shape.depth == 1 && shape.y.taps <= kernels::Depthwise::kMaxRows;
}

bool suits_thin_conv(const kernels::Kernels& kernels, const ConvShape& shape) {
  using kernels::ThinConv;
  const kernels::Axis& y = shape.y;
  const kernels::Axis& x = shape.x;
  const int64_t taps = y.taps * x.taps;
  const bool can = shape.groups == 1 && shape.channels <= ThinConv::kMaxChannels && taps > 0 &&
                   y.stride == 1 && x.stride == 1 && !shape.adds;
  const bool lanes_idle = shape.channels * (taps > 1 ? 2 : 4) <= kernels.lanes;
  const bool fills_planes =
      x.output >= kernels.lanes && ThinConv::span(x) <= x.output && ThinConv::span(y) <= y.output;
  return can && lanes_idle && fills_planes;
}

kernels::Winograd tile_winograd(const Lowering& lowering, Step& step, const kernels::Conv& conv,
                                size_t weight_bytes) {
  using kernels::Winograd;
  // The weights are read once per group of tiles, so those that come from far away want larger groups.
  const size_t cache = lowering.cache_bytes();
  const Winograd tiling{Winograd::kTileGroup * (weight_bytes <= cache / 2   ? 1
                                                : weight_bytes <= 8 * cache ? 2
                                                                            : 4)};
  step.row_tile = Winograd::kTile * conv.y.dilation;
  step.min_rows = step.row_tile * divide_up(tiling.tiles_at_once * 2 / 3,
                                            divide_up(conv.x.output, Winograd::kTile) * conv.y.dilation);
  step.has_halo = true;
  step.reach = [y = conv.y, tile = step.row_tile](Range rows) {
    const Range whole = whole_tiles(rows, tile);
    return Range{whole.begin - y.pad, whole.end - y.pad + 2 * y.dilation};
  };
  step.weight_bytes = weight_bytes;
  step.scratch_bytes = tiling.scratch_floats(conv.depth, conv.panels[0].channels) * sizeof(float);
  return tiling;
}

ConvStep::ConvStep(Lowering& lowering, const char* kernel, const View& input, const FusedEpilogue& fused,
                   Access access)
    : result(lowering.result(innermost(input.rank(), 1))), adds(fused.addend()) {
  std::vector<View> views{as_image(result), as_image(input)};
  if (adds) views.push_back(as_image(fused.addend()));
  if (const View zero = late_zero_point(lowering, result.shape)) views.push_back(as_image(zero));
  step = image_step(kernel, views);
  require_pixels(step, kMinPixels);
  set_access(step, lowering, access);
  if (fused.rectifies()) lowering.storage_of(result).is_rectified = true;
}

View ConvStep::finish(Lowering& lowering, int64_t packed_floats_per_pixel) {
  // Two multiply-adds a cycle, and about two cycles to finish and store a vector.
  const int64_t pixels = result.shape.count() / result.shape[1];
  step.cycles =
      static_cast<double>(pixels) * lowering.sweep_cycles(packed_floats_per_pixel / 2 + 2 * result.shape[1]);
  lowering.add(std::move(step));
  return result;
}

DenseConv::DenseConv(const Lowering& lowering, const ConvShape& shape, bool is_thin,
                     std::shared_ptr<const PackedWeights> packed, const FusedEpilogue& fused, int64_t pixels)
    : conv{shape.y, shape.x, shape.depth, packed->panels.data()},
      weights(std::move(packed)),
      zeros(Tensor::zeros(DataType::kFloat32, {shape.depth})) {
  conv.blocks = blocks_of(lowering.layer(), conv.x.taps, conv.depth);
  if (is_thin) {
    // That kernel broadcasts its few weights from memory.
    weights = std::make_shared<PackedWeights>(weights->converted(lowering.kernels(), Format::kFloat));
    conv.panels = weights->panels.data();
    // Enough rows to fill a tile, and to copy each input row about once, as far as the cache allows.
    const int64_t span = kernels::ThinConv::span(conv.y);
    const int64_t filling = divide_up(kernels::ThinConv::kSlack * 2, conv.x.output);
    const int64_t fitting = kThinScratchFloats / (conv.depth * conv.x.output) - span;
    thin = {std::min(conv.y.output, std::max(filling, std::min(fitting, 4 * span)))};
  }
  const FusedEpilogue::Built built = fused.build(pixels, thin ? kernels::kMaxLanes : 1);
  conv.zeros = zeros.as<float>();
  conv.weight_format = weights->format;
  conv.widens_panels = !thin && pays_to_widen_panels(lowering, conv);
  conv.epilogue = built.epilogue;
  epilogue_owner = built.owner;
}

size_t DenseConv::scratch_bytes() const {
  return thin ? thin->scratch_floats(conv) * sizeof(float) : conv.scratch_bytes();
}

void DenseConv::run(const kernels::Kernels& kernels, const kernels::ConvImages& images, Range rows,
                    const Work& work) const {
  if (thin) {
    return kernels.thin_conv(conv, *thin, weights->data(), images, rows,
                             reinterpret_cast<float*>(work.scratch));
  }
  kernels.igemm(conv, weights->data(), images, rows, work.parts,
                reinterpret_cast<kernels::Indirection*>(work.scratch));
}

}  // namespace samebit::cpu
