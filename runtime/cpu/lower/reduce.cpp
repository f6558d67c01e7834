// The primitives that work along an axis: Reduce, ArgMax and Softmax.

#include <algorithm>

#include "runtime/cpu/lowering.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::cpu {
namespace {

using kernels::kSumBlock;

/// The channels from which a pixel repays calls of its own.
constexpr int64_t kLongPixel = 256;

/// Whether a kernel can take vectors across the pixels, where the channels are not contiguous.
bool has_contiguous_pixels(const Step& step) {
  return std::all_of(step.ports.begin(), step.ports.end(),
                     [](const Port& port) { return port.pixel_stride == 1; });
}

bool has_contiguous_axis(const View& view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] == 1) return true;
  }
  return false;
}

Step axis_step(const Lowering& lowering, const char* kernel, const View& output, const View& input, int axis,
               double cycles_per_vector) {
  const View views[] = {output, input};
  const int batch_axes = axis + 1 == input.rank() ? lowering.batch_axes_of(input) : 0;
  Step step = nest_step(kernel, views, {.guide = 1, .channel_axis = axis, .batch_axes = batch_axes});
  step.cycles = cycles_per_vector * lowering.sweep_cycles(input.shape.count());
  step.scratch_bytes = kernels::kAxisScratch * sizeof(float);
  // Vectors across the pixels need a few cache lines of them.
  if (!input.is_contiguous(axis) || input.shape[axis] <= 2 * kernels::kMaxLanes) require_pixels(step, 128);
  return step;
}

Shape with_extent(Shape shape, int axis, int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// The input if a kernel can work along its axis into a dense tensor of the same order, and else a copy.
View fitted(Lowering& lowering, const View& input, int axis) {
  if (input.is_contiguous(axis) || !has_contiguous_axis(input)) return lowering.contiguous(input, axis);
  View dense = input;
  dense.strides = dense_strides(input.shape, input.order());
  const View views[] = {dense, input};
  if (has_contiguous_pixels(nest_step("", views, {.guide = 1, .channel_axis = axis}))) return input;
  return lowering.contiguous(input, axis);
}

/// Reduces each block of `block` elements along the last axis.
View reduce_blocks(Lowering& lowering, kernels::Combine how, const View& input, int64_t block,
                   float divisor) {
  const int axis = input.rank() - 1;
  const int64_t count = input.shape[axis];
  const int64_t blocks = (count + block - 1) / block;
  const View output = lowering.temporary(input.type, with_extent(input.shape, axis, blocks), input.order());
  Step step = axis_step(lowering, "reduce", output, input, axis, 1.5);
  step.parts = blocks;
  step.ports[1].access = Access::kAny;
  if (blocks > 1) step.min_rows = step.rows();  // Whole planes are read in one sweep of memory.
  step.run = [=, width = step.ports[0].width, kernel = lowering.kernels().reduce](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      for (int64_t part = work.parts.begin; part < work.parts.end; ++part) {
        kernels::Pixels to = work.images[0].pixels(y);
        const kernels::Line from = work.images[1].line(y).moved(0, part * block);
        to.data += part * to.channel_stride;

        kernel(how, to, from, pixels, std::min(block, count - part * block), divisor,
               reinterpret_cast<float*>(work.scratch));
      }
    });
  };
  lowering.add(std::move(step));
  return output;
}

}  // namespace

View lower(Lowering& lowering, const op::Reduce& reduce) {
  const View input = lowering.view(lowering.input(0));
  if (input.type != DataType::kFloat32 || reduce.kind == op::ReduceKind::Product || input.rank() == kMaxRank)
    return {};
  Shape is_reduced = Shape::filled(input.rank(), reduce.axes.empty() ? 1 : 0);
  for (const int64_t axis : reduce.axes) is_reduced[resolve_axis(axis, input.rank())] = 1;

  // The kept axes, then all the reduced ones as one.
  Order order;
  Shape shape;
  for (const int reduced : {0, 1}) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (is_reduced[axis] != reduced) continue;
      order.push_back(axis);
      if (!reduced) shape.push_back(input.shape[axis]);
    }
  }
  const int last = shape.rank();
  const int64_t count = input.shape.count() / shape.count();
  shape.push_back(count);
  std::optional<View> merged = input.transposed(order).reshaped(shape);
  if (!merged) merged = lowering.copied(input, order).transposed(order).reshaped(shape);
  if (!merged) return {};

  const kernels::Combine how = reduce.kind == op::ReduceKind::Max   ? kernels::Combine::kMax
                               : reduce.kind == op::ReduceKind::Min ? kernels::Combine::kMin
                                                                    : kernels::Combine::kSum;
  View rest = fitted(lowering, *merged, last);
  while (!rest.is_contiguous(last) && rest.shape[last] > kSumBlock)
    rest = reduce_blocks(lowering, how, rest, kSumBlock, 1);
  const float divisor = reduce.kind == op::ReduceKind::Mean ? static_cast<float>(count) : 1;
  return lowering.as_result(reduce_blocks(lowering, how, rest, rest.shape[last], divisor))
      .reshaped(lowering.results()[0].shape)
      .value_or(View{});
}

View lower(Lowering& lowering, const op::ArgMax& argmax) {
  const View input = lowering.view(lowering.input(0));
  const int axis = resolve_axis(argmax.axis, input.rank());
  const int64_t channels = input.shape[axis];
  if ((input.type != DataType::kFloat32 && !is_byte(input.type)) || argmax.smallest || argmax.last ||
      channels >= 1 << 24)
    return {};
  const View output = lowering.temporary(DataType::kInt64, with_extent(input.shape, axis, 1), input.order());
  Step step = axis_step(lowering, "argmax", output, input, axis, 5);
  if (step.ports[0].pixel_stride != 1 && step.ports[0].rows * step.ports[0].width > 1) return {};
  const bool in_bytes = is_byte(input.type) && input.is_contiguous(axis) && channels >= 8 && channels <= 256;
  if (in_bytes) step.ports[1].access = Access::kAny;
  step.run = [=, width = step.ports[0].width, &kernels = lowering.kernels()](const Work& work) {
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      if (in_bytes)
        return kernels.argmax_bytes(work.images[0].row<int64_t>(y), work.images[1].line(y), pixels, channels);
      kernels.argmax(work.images[0].row<int64_t>(y), work.images[1].pixels(y), pixels, channels,
                     reinterpret_cast<float*>(work.scratch));
    });
  };
  lowering.add(std::move(step));
  return output.reshaped(lowering.results()[0].shape).value_or(View{});
}

View lower(Lowering& lowering, const op::Softmax& softmax) {
  View input = lowering.view(lowering.input(0));
  if (input.type != DataType::kFloat32) return {};
  const int axis = resolve_axis(softmax.axis, input.rank());
  const int64_t channels = input.shape[axis];
  input = channels > kSumBlock ? lowering.contiguous(input, axis) : fitted(lowering, input, axis);
  const Order order = input.is_contiguous(axis) && input.order()[input.rank() - 1] != axis
                          ? innermost(input.rank(), axis)
                          : input.order();
  const View output = lowering.as_result(lowering.temporary(input.type, input.shape, order));
  Step step = axis_step(lowering, "softmax", output, input, axis, 10);
  // A whole row of long pixels would leave the cache before it was converted, so each is converted alone.
  const bool converts =
      stores_halves(lowering.layer().precision) && channels >= kLongPixel && input.is_contiguous(axis);
  const int64_t pixel_floats = converts ? round_up(channels, kernels::kMaxLanes) : 0;
  step.scratch_bytes += 2 * pixel_floats * sizeof(float);
  for (Port& port : step.ports) port.access = converts ? Access::kAny : Access::kFloats;
  step.run = [=, log = softmax.log, width = step.ports[0].width,
              &kernels = lowering.kernels()](const Work& work) {
    auto* scratch = reinterpret_cast<float*>(work.scratch);
    for_each_line(work, 2, width, [&](int64_t y, int64_t pixels) {
      const kernels::Line to = work.images[0].line(y);
      const kernels::Line from = work.images[1].line(y);
      if (!converts) return kernels.softmax(log, to.floats(), from.floats(), pixels, channels, scratch);
      const kernels::Line before{scratch + kernels::kAxisScratch, channels, 1};
      const kernels::Line after = before.moved(0, pixel_floats);
      for (int64_t p = 0; p < pixels; ++p) {
        kernels.convert(before, from.moved(p, 0), 1, channels);
        kernels.softmax(log, after.floats(), before.floats(), 1, channels, scratch);
        kernels.convert(to.moved(p, 0), after, 1, channels);
      }
    });
  };
  lowering.add(std::move(step));
  return output;
}

}  // namespace samebit::cpu
