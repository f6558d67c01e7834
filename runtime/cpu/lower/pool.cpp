#include "runtime/cpu/lower/mix_along.hpp"
#include "runtime/cpu/lower/window.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::cpu {
namespace {

/// How many taps of each output lie in [begin, end).
std::vector<int32_t> tap_counts(const kernels::Axis& axis, int64_t begin, int64_t end) {
  std::vector<int32_t> counts(axis.output);
  for (int64_t at = 0; at < axis.output; ++at) {
    const auto taps_before = [&](int64_t edge) {
      return std::min(axis.taps, steps_to_cover(edge - (at * axis.stride - axis.pad), axis.dilation));
    };
    counts[at] = static_cast<int32_t>(taps_before(end) - taps_before(begin));
  }
  return counts;
}

}  // namespace

View lower(Lowering& lowering, const op::Pool& pool) {
  const bool in_bytes = is_byte_image(lowering.results()[0]) && pool.kind == op::PoolKind::Max;
  if (!(in_bytes || is_float_image(lowering.results()[0])) || lowering.layer().outputs.size() > 1)
    return lower_general_pool(lowering, pool);
  // The pooling kernel has a lane for each channel.
  const bool leaves_lanes_idle =
      lowering.results()[0].shape[1] * 4 <= lowering.kernels().lanes || lowering.results()[0].shape[1] == 1;
  if (pool.kind == op::PoolKind::Max && leaves_lanes_idle) {
    if (const View result = lower_general_pool(lowering, pool)) return result;
  }
  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  const Window window = window_of(pool, input.shape);
  const View result = lowering.result(innermost(input.rank(), 1));
  const kernels::Pool plain{y_axis(window), x_axis(window), input.shape[1], pool.kind == op::PoolKind::Max};

  const auto counts = [&](int axis) {
    if (pool.kind != op::PoolKind::Average) return std::vector<int32_t>{};
    const kernels::Axis along = axis_of(window, axis);
    if (!pool.count_padding || axis < 0) return tap_counts(along, 0, along.input);
    return tap_counts(along, -along.pad, along.input + window.pad_end[axis]);
  };
  const View views[] = {as_image(result), as_image(input)};
  Step step = image_step("pool", views);
  set_reach(step, plain.y);
  step.only_selects = plain.max;
  step.ports[0].access = Access::kAny;
  step.ports[1].access = overlap(plain.y) * overlap(plain.x) == 1 ? Access::kAny : Access::kConverts;
  const kernels::Kernels& kernels = plain.max ? lowering.moving_kernels() : lowering.kernels();
  if (kernels.format == Format::kHalf) step.ports[1].access = Access::kHalves;
  step.cycles = lowering.sweep_cycles(result.shape.count()) * static_cast<double>(window.kernel.count() + 2);
  step.run = [plain, rows = counts(input.rank() - 4), columns = counts(input.rank() - 3),
              kernel = in_bytes ? kernels.pool_bytes : kernels.pool](const Work& work) {
    kernels::Pool full = plain;
    full.row_counts = rows.empty() ? nullptr : rows.data();
    full.column_counts = columns.data();
    kernel(full, work.images[0], work.images[1], work.rows);
  };
  lowering.add(std::move(step));
  return result;
}

}  // namespace samebit::cpu
