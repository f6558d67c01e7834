#include <limits>

#include "gpu/lower/window.hpp"

namespace samebit::gpu {

View lower(Lowering& lowering, const op::Pool& pool) {
  const Window window = window_of(pool, lowering.input_fact(0).shape);
  if (!fits_shaders(window) || window.kernel.count() > kMostRounds) return {};
  const Axis y = y_axis(window), x = x_axis(window);
  const View input = channels_last(lowering.read(0, 1));
  const Target target = lowering.result(innermost(lowering.result_shape().rank(), 1), Padded::kYes);

  Shape batch;
  Dispatch dispatch =
      lowering.start("pool", Kernel::kPool, target.transformed(channels_last), input, {}, 4, batch);
  const bool is_max = pool.kind == op::PoolKind::Max;
  if (is_max) dispatch.combine = "maximum";
  dispatch.constants = {pool.kind == op::PoolKind::Average};
  dispatch.operations = checked_multiply(target.view.shape.count(), y.taps * x.taps * kOperationsPerRead);
  set_window(dispatch, y, x);
  const int last = window.input.rank() - 1;
  set_sizes(dispatch, 12,
            {std::bit_cast<int32_t>(is_max ? -std::numeric_limits<float>::infinity() : 0.0F),
             pool.count_padding, last > 0 ? window.pad_end[0] : 0, window.pad_end[last]});
  dispatch.parameters.divisors = {Divisor::of(y.dilation), Divisor::of(x.dilation)};
  lowering.add(std::move(dispatch), in_quads(channels_last(target.view).shape));
  return target.view;
}

}  // namespace samebit::gpu
