#include "kernels/pack.hpp"
#include "runtime/cpu/lower/conv_step.hpp"

namespace samebit::cpu {
namespace {

/// Some columns of the result, as a convolution of their own.
struct Columns {
  kernels::Depthwise conv;
  int64_t first;
  int64_t pixels;  ///< How many neighbours the kernel sees as one pixel.
  std::shared_ptr<const PackedWeights> weights;
  std::shared_ptr<const void> epilogue_owner;

  void run(const kernels::Kernels& kernels, kernels::ConvImages images, Range rows) const {
    for (Image* image : {&images.output, &images.addend}) {
      if (!image->data) continue;
      image->data = image->line(0).moved(first, 0).data;
      image->pixel_stride *= pixels;
    }
    kernels.depthwise(conv, images, rows);
  }
};

Columns columns_of(Lowering& lowering, const ConvLayer& layer, Range range, int64_t pixels) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const Tensor& weights = layer.weights;
  const int64_t channels = weights.shape[0] * pixels;
  const int64_t taps = layer.shape.y.taps * layer.shape.x.taps;
  const auto pack = [&] {
    std::vector<float> filters;
    for (int64_t p = 0; p < pixels; ++p)
      filters.insert(filters.end(), weights.as<float>(), weights.as<float>() + weights.count());
    PackedWeights result({}, round_up(channels, kernels.lanes) * taps);
    kernels::pack_depthwise(kernels, result.data(), filters.data(), channels, taps);
    return result;
  };
  const auto packed = lowering.packed(lowering.input(1), pixels, pack, kernels.format);
  const FusedEpilogue::Built built = layer.fused.build(pixels);
  kernels::Depthwise conv{layer.shape.y, layer.shape.x, channels, packed->data(), built.epilogue};
  conv.x.pad -= range.begin * conv.x.stride;
  conv.x.output = range.size() / pixels;
  conv.x.stride *= pixels;
  const int64_t block_rows = blocks_of(lowering.layer(), conv.x.taps, 1).length / conv.x.taps;
  for (int64_t ky = 0; block_rows > 0 && ky < conv.y.taps; ky += block_rows) conv.block_starts |= 1U << ky;
  return {conv, range.begin, pixels, packed, built.owner};
}

/// Where a pixel's channels fill half a vector, two dense pixels fill a whole one. A pair is then one wide
/// pixel of a convolution with stride 2. Returns the columns for which that works and pays: none with
/// padding.
Range paired_columns(const Step& step, const kernels::Axis& x, int64_t lanes) {
  constexpr int64_t kMinWidth = 48;
  const int64_t channels = step.ports[0].channels;
  const auto is_dense = [&](const Port& port) { return port.pixel_stride == channels; };
  if (channels * 2 != lanes || x.stride != 1 || (x.taps != 3 && x.taps != 5) ||
      !std::all_of(step.ports.begin(), step.ports.end(), is_dense)) {
    return {};
  }
  const int64_t begin = round_up(x.pad, 2);
  const int64_t end = std::min(x.output, x.input + x.pad - (x.taps - 1) * x.dilation);
  return end - begin < kMinWidth * x.dilation ? Range{} : Range{begin, begin + (end - begin) / 2 * 2};
}

/// For several outputs per input, so that every lane has its own.
View repeat_channels(Lowering& lowering, const View& input, int64_t channels) {
  std::vector<int32_t> index(channels);
  for (int64_t c = 0; c < channels; ++c) index[c] = static_cast<int32_t>(c / (channels / input.shape[1]));
  Shape shape = input.shape;
  shape[1] = channels;
  const View repeated = lowering.temporary(input.type, shape, innermost(input.rank(), 1));
  if (lowering.moving_kernels().format == Format::kHalf)
    lowering.storage_of(repeated).rounds_to = StorageType::kFloat16;
  lowering.add(gather_step(lowering.moving_kernels(), repeated, input, 1, std::move(index)));
  return repeated;
}

}  // namespace

View lower_depthwise(Lowering& lowering, const ConvLayer& layer) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const View input =
      layer.shape.channels > 1 ? repeat_channels(lowering, layer.input, layer.weights.shape[0]) : layer.input;
  ConvStep setup(lowering, "depthwise", input, layer.fused, Access::kAny);

  const kernels::Axis x = layer.shape.x;
  const Range paired = paired_columns(setup.step, x, kernels.lanes);
  std::vector<Columns> all;
  const auto add = [&](Range range, int64_t pixels) {
    if (range.size() > 0) all.push_back(columns_of(lowering, layer, range, pixels));
  };
  add(paired, 2);
  add({0, paired.begin}, 1);
  add({paired.end, x.output}, 1);

  set_reach(setup.step, layer.shape.y);
  setup.step.weights = all[0].weights->data();
  setup.step.weight_bytes = all[0].weights->bytes;
  setup.step.run = [all, &kernels, adds = setup.adds](const Work& work) {
    for (const Columns& columns : all) columns.run(kernels, conv_images(work, adds), work.rows);
  };
  return setup.finish(lowering, all[0].weights->count() / all[0].pixels);
}

}  // namespace samebit::cpu
