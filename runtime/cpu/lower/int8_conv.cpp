#include "runtime/cpu/lower/int8_conv.hpp"

#include <algorithm>

#include "runtime/cpu/lower/bytes.hpp"

namespace samebit::cpu {
namespace {

/// The staged input stays in L1 beside a panel of weights, if it can.
constexpr int64_t kStagedBytes = 16 << 10;
constexpr int64_t kEveryTile = 24;  // A multiple of each tile's pixels.

Tensor known_input(const Lowering& lowering, size_t index) {
  const Tensor* tensor = lowering.constant(lowering.input(index));
  return tensor ? *tensor : Tensor();
}

bool has_late_zero_point(const Lowering& lowering) {
  return lowering.input(Int8Inputs::kDataZero) != kAbsent && !known_input(lowering, Int8Inputs::kDataZero);
}

/// Every sum of so few products is a whole number below 2^24, so the float32 kernel is exact. A depthwise
/// window has no run of terms that integer instructions could take together.
bool suits_float_depthwise(const Lowering& lowering, const ConvShape& shape) {
  return suits_depthwise(lowering.kernels(), shape) && !has_late_zero_point(lowering) &&
         shape.y.taps * shape.x.taps <= (1 << 24) / (255 * 255);
}

View lower_int8_depthwise(Lowering& lowering, const ConvLayer& layer) {
  const Tensor zero_points = known_input(lowering, Int8Inputs::kDataZero);
  std::vector<float> shift(layer.input.shape[1]);
  for (int64_t c = 0; c < std::ssize(shift); ++c)
    shift[c] = static_cast<float>(-zero_point_of(zero_points, c));
  const View centered =
      lowering.temporary(DataType::kFloat32, layer.input.shape, innermost(layer.input.rank(), 1));
  lowering.add(rescale_step(lowering, centered, layer.input, 1, shift, shift));
  const Tensor weights = centered_weights(lowering.layer().primitive, layer.weights,
                                          known_input(lowering, Int8Inputs::kWeightZero));
  return lower_depthwise(lowering, {layer.shape, centered, weights, layer.fused});
}

void finish_int8_step(Step& step, const Int8Product& product, bool adds) {
  product.describe_in(step);
  step.run = [product, adds, ports = step.ports.size()](const Work& work) {
    product.run(conv_images(work, adds), work.rows, work, ports);
  };
}

}  // namespace

bool fits_int8_kernels(const Lowering& lowering) {
  for (size_t index = Int8Inputs::kWeights; index < Int8Inputs::kCount; ++index) {
    const ValueId value = lowering.input(index);
    if (value == kAbsent || lowering.constant(value)) continue;
    if (index != Int8Inputs::kDataZero || lowering.fact(value).shape.count() != 1) return false;
  }
  return lowering.results()[0].type == DataType::kFloat32;
}

bool can_stage(const Window& window) {
  for (int axis = 0; axis < window.input.rank(); ++axis) {
    const int64_t span = (window.kernel[axis] - 1) * window.dilation[axis];
    if (std::max({span, window.pad_begin[axis], std::abs(window.pad_end[axis])}) >
        2 * window.input[axis] + 64)
      return false;
  }
  return true;
}

Int8Filters int8_filters(const Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x) {
  const Tensor weights = known_input(lowering, Int8Inputs::kWeights);
  const WeightLayout layout(lowering.layer().primitive, weights.shape);
  return {.layout = layout,
          .weights = weights,
          .weight_zero = known_input(lowering, Int8Inputs::kWeightZero),
          .data_zero = known_input(lowering, Int8Inputs::kDataZero),
          .data_type = lowering.input_fact(Int8Inputs::kData).type,
          .rows = y.taps,
          .columns = x.taps,
          .row_step = x.taps,
          .column_step = 1,
          .joins_columns = layout.groups == 1 && x.dilation == 1};
}

View late_zero_point(Lowering& lowering, const Shape& shape) {
  return has_late_zero_point(lowering)
             ? lowering.view(lowering.input(Int8Inputs::kDataZero)).broadcast_to(shape)
             : View();
}

Int8Product::Int8Product(Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x,
                         const Int8Filters& filters, int64_t variant, const FusedEpilogue& fused)
    : conv_{y, x, filters.layout.inputs()},

      weights_(std::static_pointer_cast<const Int8Weights>(lowering.packed_inputs(
          variant,
          [&] {
            return std::make_shared<Int8Weights>(filters, fastest_form(filters, *lowering.kernels().int8),
                                                 lowering.kernels().lanes);
          }))),
      kernel_(weights_->form == lowering.kernels().int8 ? lowering.kernels().int8_gemm
                                                        : weights_->form->gemm),
      has_late_zero_(has_late_zero_point(lowering)) {
  using kernels::Int8Conv;
  const int64_t pixel_bytes = conv_.input_channels * weights_->form->term_bytes;
  const int64_t row_bytes = Int8Conv::reach(x, x.output) * pixel_bytes;
  const auto tables = std::make_shared<Tables>();
  for (int64_t tap = 0; tap < y.taps * x.taps; tap += filters.joins_columns ? x.taps : 1) {
    tables->runs.push_back({tap / x.taps * y.dilation * row_bytes + tap % x.taps * x.dilation * pixel_bytes,
                            weights_->run_bytes});
  }
  for (int64_t c = 0; c < conv_.input_channels; ++c)
    tables->padding.push_back(static_cast<uint8_t>(zero_point_of(filters.data_zero, c)));
  const FusedEpilogue::Built built = fused.build(filters.pixels);
  tables->epilogue = built.owner;
  tables_ = tables;

  // Enough rows to fill a few tiles, and to repay staging the halo.
  const int64_t fitting = kStagedBytes / std::max<int64_t>(row_bytes * y.stride, 1);
  conv_.rows_at_once = std::min(
      y.output, std::max({fitting, divide_up(4 * kEveryTile, x.output), Int8Conv::reach(y, 1) / y.stride}));
  conv_.block_pixels = std::clamp(kStagedBytes / pixel_bytes / kEveryTile * kEveryTile, 2 * kEveryTile,
                                  Int8Conv::kBlockPixels);
  conv_.runs = tables->runs.data();
  conv_.runs_end = conv_.runs + tables->runs.size();
  conv_.panels = weights_->panels.data();
  conv_.weights = weights_->memory.get();
  conv_.start = weights_->start.data();
  conv_.weight_offsets = weights_->has_offsets ? weights_->weight_offsets.data() : nullptr;
  conv_.starts_at_origin = weights_->starts_at_origin;
  conv_.has_lowest_weight = weights_->has_lowest_weight;
  conv_.padding = tables->padding.data();
  conv_.epilogue = built.epilogue;
  const int64_t staged_bytes =
      tables->runs.empty() ? 0 : checked_multiply(conv_.staged_pixels(), pixel_bytes);
  kernel_scratch_ = round_up(Int8Conv::kTableBytes + staged_bytes + Int8Conv::kSlackBytes, kAlignment);
}

void Int8Product::describe_in(Step& step) const {
  step.parts = std::ssize(weights_->panels);
  step.weights = step.weight_bytes == 0 ? conv_.weights : nullptr;
  step.weight_bytes += weights_->bytes;
  const size_t late_bytes =
      has_late_zero_ ? weights_->start.size() * sizeof(int32_t) + tables_->padding.size() : 0;
  step.scratch_bytes = std::max<size_t>(step.scratch_bytes, kernel_scratch_ + late_bytes);
}

void Int8Product::run(const kernels::ConvImages& images, Range rows, const Work& work, size_t ports) const {
  if (!has_late_zero_) return kernel_(conv_, images, rows, work.parts, work.scratch);
  const Image& given = work.images[ports - 1];
  const int zero = given.format == Format::kInt8 ? *static_cast<const int8_t*>(given.data)
                                                 : *static_cast<const uint8_t*>(given.data);
  auto* start = reinterpret_cast<int32_t*>(work.scratch + kernel_scratch_);
  for (size_t c = 0; c < weights_->start.size(); ++c)
    start[c] = weights_->start[c] - zero * weights_->sums[c];
  auto* padding = reinterpret_cast<uint8_t*>(start + weights_->start.size());
  std::fill_n(padding, conv_.input_channels, static_cast<uint8_t>(zero));
  kernels::Int8Conv conv = conv_;
  conv.start = start;
  conv.padding = padding;
  kernel_(conv, images, rows, work.parts, work.scratch);
}

View lower_int8_conv(Lowering& lowering, const ConvLayer& layer) {
  const ConvShape& shape = layer.shape;
  if (suits_float_depthwise(lowering, shape)) return lower_int8_depthwise(lowering, layer);
  if (const View result = has_late_zero_point(lowering) ? View() : lower_int8_winograd(lowering, layer))
    return result;
  const Int8Product product(lowering, shape.y, shape.x, int8_filters(lowering, shape.y, shape.x), 0,
                            layer.fused);
  ConvStep setup(lowering, shape.y.taps * shape.x.taps == 1 ? "int8 pointwise" : "int8 conv", layer.input,
                 layer.fused, Access::kAny);
  set_reach(setup.step, shape.y);
  finish_int8_step(setup.step, product, setup.adds);
  return setup.finish(lowering, layer.weights.count() / int8_speed(lowering));
}

View lower_int8_matmul(Lowering& lowering) {
  if (!fits_int8_kernels(lowering)) return {};
  const Int8Filters filters = int8_filters(lowering, {}, {});
  const int64_t depth = filters.layout.depth;
  if (filters.weights.count() != depth * filters.layout.filters) return {};
  const int rank = lowering.results()[0].shape.rank();
  const View given = lowering.view(lowering.input(Int8Inputs::kData));
  const View left = lowering.contiguous(given, given.rank() - 1);
  const FusedEpilogue fused(lowering, rank - 1, nullptr);
  const View result = lowering.result(row_major(rank));
  Shape lines = result.shape;
  lines[rank - 1] = depth;
  std::vector<View> views{result, left.broadcast_to(lines)};
  for (const View& view : {fused.addend(), late_zero_point(lowering, result.shape)}) {
    if (view) views.push_back(view);
  }

  Step step = nest_step("int8 matmul", views, {.channel_axis = rank - 1});
  require_pixels(step, 2 * kEveryTile);
  set_access(step, lowering, Access::kAny);
  step.cycles = lowering.sweep_cycles(result.shape.count() * (depth / int8_speed(lowering) / 2 + 2));
  const int64_t width = step.ports[0].width;
  finish_int8_step(step, {lowering, {step.rows(), step.rows()}, {width, width}, filters, 0, fused},
                   bool(fused.addend()));
  lowering.add(std::move(step));
  return result;
}

}  // namespace samebit::cpu
