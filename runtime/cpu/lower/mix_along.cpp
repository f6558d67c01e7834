#include "runtime/cpu/lower/mix_along.hpp"

#include <algorithm>

#include "runtime/primitives/geometry.hpp"

namespace samebit::cpu {
namespace {

using kernels::Mix;

/// For each output along an axis, the places that it reads.
struct AxisTable {
  Mix::Kind kind;
  int64_t outputs, taps;
  Tensor places = Tensor::zeros(DataType::kInt64, {outputs, taps});  ///< Or Mix::kZeros.
  Tensor weights = {}, divisors = {};
};

/// A dense tensor, with enough elements inside the axis to fill vectors if it has that many.
View with_long_runs(Lowering& lowering, const View& view, int axis) {
  const auto is_dense = [&](const Order& order) {
    const Shape dense = dense_strides(view.shape, order);
    for (int i = 0; i < view.rank(); ++i) {
      if (view.shape[i] > 1 && view.strides[i] != dense[i]) return false;
    }
    return true;
  };
  Order order = view.order();
  if (dense_strides(view.shape, order)[axis] < kernels::kMaxLanes) {
    int64_t* position = std::find(order.begin(), order.end(), axis);
    std::rotate(order.begin(), position, position + 1);
  }
  View dense = is_dense(order) ? view : lowering.copied(view, order);
  dense.strides = dense_strides(view.shape, order);
  return dense;
}

View mix_along(Lowering& lowering, const char* name, const View& given, int axis, const AxisTable& table) {
  const View input = with_long_runs(lowering, given, axis);
  const int64_t run = input.strides[axis], length = input.shape[axis];
  for (int64_t& place : std::span(table.places.as<int64_t>(), table.places.count()))
    place = place == Mix::kZeros ? place : place * run;

  Shape shape = input.shape;
  shape[axis] = table.outputs;
  // The axes that lie outside this one are those that grow with it.
  View output = lowering.temporary(input.type, shape, row_major(input.rank()));
  for (int i = 0; i < input.rank(); ++i) {
    const bool is_outside = i != axis && input.strides[i] >= run * length;
    output.strides[i] = is_outside ? input.strides[i] / length * table.outputs : input.strides[i];
  }

  const View views[] = {output, input};
  Step step = free_step(name, views, shape.count() / run);
  step.cycles = lowering.sweep_cycles(shape.count()) * static_cast<double>(table.taps + 1);
  step.run = [=, kernel = lowering.kernels().mix](const Work& work) {
    for (int64_t row = work.rows.begin, count = 0; row < work.rows.end; row += count) {
      const int64_t first = row % table.outputs;
      count = std::min(table.outputs - first, work.rows.end - row);
      kernel({table.kind, table.taps, table.places.as<int64_t>() + first * table.taps,
              table.weights ? table.weights.as<float>() + first * table.taps : nullptr,
              table.divisors ? table.divisors.as<float>() + first : nullptr},
             work.images[0].row(0) + row * run, run,
             work.images[1].row(0) + row / table.outputs * length * run, count, run);
    }
  };
  lowering.add(std::move(step));
  return output;
}

/// The window's axes [first, last), taken as one.
AxisTable window_table(const op::Pool& pool, const Window& window, int first, int last) {
  const Shape outputs = window.output.part(first, last), kernel = window.kernel.part(first, last);
  AxisTable table{pool.kind == op::PoolKind::Max ? Mix::Kind::kMax : Mix::Kind::kSum, outputs.count(),
                  kernel.count()};
  if (pool.kind == op::PoolKind::Average) table.divisors = Tensor::zeros(DataType::kFloat32, {table.outputs});
  Shape output = Shape::filled(last - first, 0), tap = output;
  for (int64_t o = 0; o < table.outputs; ++o, next_index(output, outputs)) {
    const std::span places(table.places.as<int64_t>() + o * table.taps, table.taps);
    int64_t counted = 0, any_inside = Mix::kZeros;
    for (int64_t& place : places) {
      bool is_inside = true, is_in_padding = pool.count_padding;
      for (int axis = first; axis < last; ++axis) {
        const int64_t at = output[axis - first] * window.stride[axis] - window.pad_begin[axis] +
                           tap[axis - first] * window.dilation[axis];
        is_inside = is_inside && at >= 0 && at < window.input[axis];
        is_in_padding = is_in_padding && at < window.input[axis] + window.pad_end[axis];
        place = is_inside ? place * window.input[axis] + at : Mix::kZeros;
      }
      counted += is_inside || is_in_padding ? 1 : 0;
      any_inside = std::max(any_inside, place);
      next_index(tap, kernel);
    }
    if (table.divisors) table.divisors.as<float>()[o] = static_cast<float>(counted);
    if (table.kind != Mix::Kind::kMax) continue;
    // Adding +0 changes no sum, and a maximum may as well read one tap twice.
    if (any_inside == Mix::kZeros) return {table.kind, 0, 0};
    std::replace(places.begin(), places.end(), Mix::kZeros, any_inside);
  }
  return table;
}

}  // namespace

View lower_general_pool(Lowering& lowering, const op::Pool& pool) {
  constexpr int64_t kMostEntries = 1 << 24;  // In a table.
  View view = lowering.view(lowering.input(0));
  const Window window = window_of(pool, view.shape);
  const int axes = window.input.rank();
  if (view.type != DataType::kFloat32 || lowering.layer().outputs.size() > 1) return {};
  // A maximum is the same in any order, so it goes along one axis after another.
  const int together = pool.kind == op::PoolKind::Max ? 1 : axes;
  std::vector<AxisTable> tables;
  for (int axis = 0; axis < axes; axis += together) {
    const auto count = [&](const Shape& extents) { return extents.part(axis, axis + together).count(); };
    if (count(window.kernel) > kMostEntries / count(window.output)) return {};
    if (tables.emplace_back(window_table(pool, window, axis, axis + together)).outputs == 0) return {};
  }

  if (together == 1) {
    for (int axis = 0; axis < axes; ++axis) view = mix_along(lowering, "pool", view, 2 + axis, tables[axis]);
    return view;
  }
  const Shape flat{view.shape[0], view.shape[1], window.input.count()};
  std::optional<View> planes = view.reshaped(flat);
  if (!planes) planes = lowering.copied(view, innermost(view.rank(), 1)).reshaped(flat);
  return mix_along(lowering, "pool", *planes, 2, tables[0])
      .reshaped(lowering.results()[0].shape)
      .value_or(View{});
}

View lower_general_resize(Lowering& lowering, const op::Resize& resize) {
  View view = lowering.view(lowering.input(0));
  const Shape& shape = lowering.results()[0].shape;
  if (view.type != DataType::kFloat32) return {};
  const std::vector<ResizeTaps> all = resize_taps(resize, lowering.input_tensors(), shape);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const ResizeTaps& taps = all[axis];
    if (taps.identity) continue;
    view = mix_along(
        lowering, "resize", view, axis,
        {Mix::Kind::kFused, shape[axis], taps.taps, Tensor::list(taps.index), Tensor::list(taps.weight)});
  }
  return view;
}

}  // namespace samebit::cpu
