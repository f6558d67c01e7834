#include <algorithm>
#include <limits>

#include "gpu/lowering.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::gpu {
namespace {

using op::ReduceKind;

/// The shape of every long sum (docs/reference/numerics.md).
constexpr int64_t kSumLanes = 16, kSumBlock = 1024;
/// With fewer outputs, a GPU is kept busy only by a team for each.
constexpr int64_t kFewReductions = 16384;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// A tensor as lines: `first` has extent 1 along the reduced axes, and a line has at most two axes of its
/// own.
struct Lines {
  View first;
  Shape extents, strides;
};

Lines lines_of(Lowering& lowering, const View& view, const std::vector<bool>& is_reduced) {
  Lines lines{view};
  Order reduced, kept;
  for (int axis = 0; axis < view.rank(); ++axis) {
    (is_reduced[axis] ? reduced : kept).push_back(axis);
    if (!is_reduced[axis]) continue;
    lines.extents.push_back(std::exchange(lines.first.shape[axis], 1));
    lines.strides.push_back(view.strides[axis]);
  }
  merge_axes(lines.extents, {&lines.strides, 1});
  if (lines.extents.rank() <= 2) return lines;
  for (const int64_t axis : kept) reduced.push_back(axis);
  return lines_of(lowering, lowering.copied(view, reduced, Padded::kNo), is_reduced);
}

Dispatch start_lines(Lowering& lowering, const char* name, Kernel kernel, const Target& target,
                     const Lines& lines, Shape& grid) {
  const Order order = target.view.order();
  const auto in_order = [&](const View& view) { return view.transposed(order); };
  Dispatch dispatch =
      lowering.start(name, kernel, target.transformed(in_order), in_order(lines.first), {}, 0, grid);
  for (const int64_t stride : lines.strides) also_step(dispatch.ports[kInput], stride);
  dispatch.operations = grid.count() * lines.extents.count() * kOperationsPerRead;
  grid = in_quads(grid);
  return dispatch;
}

/// The results of the first block go to `target`, and those of the others follow at `block_stride`.
void reduce_blocks(Lowering& lowering, const char* name, ReduceKind kind, const Target& target,
                   const Lines& lines, int64_t block_stride) {
  Shape grid;
  Dispatch dispatch = start_lines(lowering, name, Kernel::kReduce, target, lines, grid);
  dispatch.parameters.ports[kOutput].strides[0] = static_cast<int32_t>(block_stride);
  also_step(dispatch.ports[kOutput], block_stride);

  const bool is_product = kind == ReduceKind::Product;
  const int64_t length = lines.extents.count();
  const int64_t block = is_product ? length : kSumBlock, blocks = divide_up(length, block);
  // Only a sum depends on its order. More than four lanes of quads are more than a small GPU has registers
  // for.
  const bool is_sum = kind == ReduceKind::Sum || kind == ReduceKind::Mean;
  const bool is_crowded = is_sum && length > kQuad && lowering.traits().family.depthwise < kSumLanes * kQuad;
  const bool is_idle = !is_product && length >= 2 * kSumLanes && blocks * grid.count() < kFewReductions;
  const bool has_teams = !lowering.traits().is_cpu && (is_crowded || is_idle);
  // Lanes that get no element change nothing.
  const auto lanes = static_cast<uint32_t>(
      is_product || has_teams
          ? 1
          : std::min(is_sum ? kSumLanes : kQuad, int64_t{1} << std::bit_width<uint64_t>(length - 1)));
  const uint32_t team = has_teams ? kSumLanes : 1;
  dispatch.constants = {lanes, team};
  if (has_teams) dispatch.shared_quads = dispatch.group_size;
  dispatch.invocations = blocks * grid.count() * team;

  dispatch.combine = is_product                ? "op_multiply"
                     : kind == ReduceKind::Max ? "maximum"
                     : kind == ReduceKind::Min ? "minimum"
                                               : nullptr;
  const float start = is_product                ? 1
                      : kind == ReduceKind::Max ? -kInfinity
                      : kind == ReduceKind::Min ? kInfinity
                                                : -0.0F;
  const int inner = lines.extents.rank() - 1;
  set_sizes(dispatch, 0,
            {length, block, blocks, std::bit_cast<int32_t>(start), lines.strides[0], lines.strides[inner]});
  dispatch.parameters.divisors = {Divisor::of(lines.extents[inner]), Divisor::of(grid.count())};
  lowering.add(std::move(dispatch), grid);
}

/// `target` has the shape of `lines.first`.
void reduce(Lowering& lowering, const char* name, ReduceKind kind, const Target& target, Lines lines) {
  while (kind != ReduceKind::Product && lines.extents.count() > kSumBlock) {
    const int64_t blocks = divide_up(lines.extents.count(), kSumBlock);
    Shape shape{blocks};
    Order order{0}, kept;
    for (const int64_t extent : lines.first.shape) shape.push_back(extent);
    for (const int64_t axis : target.view.order()) order.push_back(axis + 1);
    for (int axis = 1; axis < shape.rank(); ++axis) kept.push_back(axis);
    const View sums = lowering.temporary(shape, order, Padded::kYes);
    reduce_blocks(lowering, name, kind, {with_axes(sums, kept)}, lines, sums.strides[0]);
    lines = {with_axes(sums, kept), {blocks}, {sums.strides[0]}};
  }
  reduce_blocks(lowering, name, kind, target, lines, 0);
}

/// Memory for the layer's result, laid out like the input, and seen with the shape of `lines.first`.
Target result_of(Lowering& lowering, const View& input, const Lines& lines,
                 const std::vector<bool>& is_reduced, Epilogue head, View& result) {
  const bool keeps_axes = lowering.result_shape().rank() == input.rank();
  Order order;
  for (const int64_t axis : input.order()) {
    if (keeps_axes || !is_reduced[axis])
      order.push_back(keeps_axes ? axis : std::count(is_reduced.begin(), is_reduced.begin() + axis, false));
  }
  const Target target = lowering.result(order, padding_of(input), std::move(head));
  result = target.view;
  return target.transformed([&](const View& view) { return *view.reshaped(lines.first.shape); });
}

std::vector<bool> only(int64_t axis, int rank) {
  std::vector<bool> flags(rank);
  flags[resolve_axis(axis, rank)] = true;
  return flags;
}

}  // namespace

View lower(Lowering& lowering, const op::Reduce& reduction) {
  const Shape& shape = lowering.input_fact(0).shape;
  const int64_t length = shape.count() / lowering.result_shape().count();
  if (shape.rank() >= kGridAxes || (reduction.kind == ReduceKind::Product && length > kMostRounds)) return {};
  std::vector<bool> is_reduced(shape.rank(), reduction.axes.empty());
  for (const int64_t axis : reduction.axes) is_reduced[resolve_axis(axis, shape.rank())] = true;

  const View input = lowering.read(0);
  const Lines lines = lines_of(lowering, input, is_reduced);
  Epilogue head;
  if (reduction.kind == ReduceKind::Mean) head.then("op_divide", {head.constant(static_cast<float>(length))});
  View result;
  reduce(lowering, "reduce", reduction.kind, result_of(lowering, input, lines, is_reduced, head, result),
         lines);
  return result;
}

View lower(Lowering& lowering, const op::ArgMax& argmax) {
  const Shape& shape = lowering.input_fact(0).shape;
  if (!lowering.layer().expression.empty() || shape[resolve_axis(argmax.axis, shape.rank())] > kMostRounds)
    return {};
  const std::vector<bool> is_reduced = only(argmax.axis, shape.rank());
  const View input = lowering.read(0);
  const Lines lines = lines_of(lowering, input, is_reduced);
  View result;
  Shape grid;
  Dispatch dispatch = start_lines(lowering, "argmax", Kernel::kArgMax,
                                  result_of(lowering, input, lines, is_reduced, {}, result), lines, grid);
  set_sizes(dispatch, 0, {lines.extents[0], lines.strides[0], argmax.smallest, argmax.last});
  lowering.add(std::move(dispatch), grid);
  return result;
}

View lower(Lowering& lowering, const op::Softmax& softmax) {
  constexpr const char* kKernel = "softmax";
  const Shape& shape = lowering.result_shape();
  if (shape.rank() >= kGridAxes) return {};
  const std::vector<bool> is_reduced = only(softmax.axis, shape.rank());
  const View input = lowering.read(0);
  const Order order = input.order();
  const Padded padded = padding_of(input);
  const auto per_line = [&](ReduceKind kind, const View& from, const Epilogue& epilogue = {}) {
    const Lines lines = lines_of(lowering, from, is_reduced);
    const View to = lowering.temporary(lines.first.shape, order, padded);
    reduce(lowering, kKernel, kind, {to, epilogue}, lines);
    return to;
  };
  const auto per_element = [&](const View& from, const Epilogue& epilogue) {
    const View to = lowering.temporary(shape, order, padded);
    lowering.map(kKernel, {to, epilogue}, from);
    return to;
  };

  Epilogue centered;
  centered.then("op_subtract", {centered.operand(per_line(ReduceKind::Max, input).broadcast_to(shape))});
  const View powers = per_element(input, Epilogue(centered).then("softmax_exp"));
  Epilogue term, head;
  if (softmax.log) {
    const View rest = per_line(ReduceKind::Sum, per_element(powers, Epilogue().then("without_ones")));
    term.then("softmax_log", {term.operand(rest)});
    head = centered;
  } else {
    term.value = term.call("op_divide", {term.constant(1), Epilogue::kResult});
  }
  head.then(softmax.log ? "op_subtract" : "op_multiply",
            {head.operand(per_line(ReduceKind::Sum, powers, term).broadcast_to(shape))});
  const Target target = lowering.result(order, padded, head);
  lowering.map(kKernel, target, softmax.log ? input : powers);
  return target.view;
}

}  // namespace samebit::gpu
