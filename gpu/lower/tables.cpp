// The primitives whose outputs read inputs that a table names: Resize, Pad, and Gather at known indices.

#include <algorithm>
#include <cmath>
#include <map>

#include "gpu/lowering.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/geometry.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::gpu {
namespace {

/// The shaders have four axes of their own, of which the last is that of the quads. Four more can be a batch.
constexpr int kOwnAxes = 4, kMostRank = 5;

/// By axis: the input that each output is, or -1 for the filler.
using Lookups = std::map<int64_t, std::vector<int64_t>>;

/// The innermost one that is longer than 1, or -1.
int64_t quad_axis(const View& view) {
  int64_t found = -1;
  for (const int64_t axis : view.order()) found = view.shape[axis] > 1 ? axis : found;
  return found;
}

/// Starts a dispatch whose last axes are `own`, where -1 is none, and which has `table` as its weights.
Dispatch start_with_table(Lowering& lowering, const char* name, Kernel kernel, const Target& target,
                          const View& input, const Shape& own, const std::vector<int32_t>& table,
                          Shape& grid) {
  Shape axes;
  for (const int64_t axis : target.view.order()) {
    if (std::find(own.begin(), own.end(), axis) == own.end()) axes.push_back(axis);
  }
  for (const int64_t axis : own) axes.push_back(axis);
  const auto framed = [&](const View& view) { return with_axes(view, axes); };
  Dispatch dispatch =
      lowering.start(name, kernel, target.transformed(framed), framed(input), {}, own.rank(), grid);
  dispatch.ports[kWeights] = {lowering.constant(Tensor::list(table)).storage, Lanes::kAdjacent, kWeights};
  for (const int64_t axis : own) grid.push_back(axis < 0 ? 1 : target.view.shape[axis]);
  grid = in_quads(grid);
  return dispatch;
}

View look_up(Lowering& lowering, const char* name, const Lookups& lookups, float filler = 0) {
  if (lowering.result_shape().rank() > kMostRank || lookups.size() >= kOwnAxes) return {};
  const View input = lowering.read(0);
  if (lookups.empty()) return input;
  const Target target = lowering.result(input.order(), padding_of(input));

  const int64_t last = quad_axis(target.view);
  Shape own = Shape::filled(kOwnAxes - 1 - std::ssize(lookups) + (lookups.contains(last) ? 1 : 0), -1);
  for (const int64_t axis : target.view.order()) {
    if (axis != last && lookups.contains(axis)) own.push_back(axis);
  }
  own.push_back(last);
  std::vector<int32_t> table;
  Shape starts;
  uint32_t tabled = 0;
  for (int i = 0; i < kOwnAxes; ++i) {
    starts.push_back(std::ssize(table));
    if (!lookups.contains(own[i])) continue;
    tabled |= 1U << i;
    for (const int64_t index : lookups.at(own[i])) table.push_back(static_cast<int32_t>(index));
    table.resize(round_up(std::ssize(table), kQuad));
  }

  Shape grid;
  Dispatch dispatch = start_with_table(lowering, name, Kernel::kLookup, target, input, own, table, grid);
  if (lookups.contains(last)) dispatch.ports[kInput].lanes = Lanes::kScattered;
  dispatch.constants = {tabled};
  set_sizes(dispatch, 0, {starts[0], starts[1], starts[2], starts[3], std::bit_cast<int32_t>(filler)});
  lowering.add(std::move(dispatch), grid);
  return target.view;
}

/// Along axis `x`, and then along `y` unless that is -1.
void interpolate(Lowering& lowering, const Target& target, const View& input,
                 const std::vector<ResizeTaps>& taps, int64_t y, int64_t x) {
  std::vector<int32_t> table;
  const auto append = [&](const ResizeTaps& axis) {
    for (size_t tap = 0; tap < axis.index.size(); tap += 2) {
      table.insert(table.end(),
                   {static_cast<int32_t>(axis.index[tap]), static_cast<int32_t>(axis.index[tap + 1]),
                    std::bit_cast<int32_t>(axis.weight[tap]), std::bit_cast<int32_t>(axis.weight[tap + 1])});
    }
  };
  append(taps[x]);
  const int64_t y_start = std::ssize(table) / kQuad;
  if (y >= 0) append(taps[y]);
  const int64_t y_pairs = y < 0 ? 1 : taps[y].taps / 2, x_pairs = taps[x].taps / 2;

  const int64_t last = quad_axis(target.view);
  Shape grid;
  Dispatch dispatch =
      start_with_table(lowering, "resize", Kernel::kResize, target, input,
                       last == x ? Shape{y, -1, x} : Shape{y, x, last == y ? -1 : last}, table, grid);
  if (last == x) dispatch.ports[kInput].lanes = Lanes::kScattered;
  // An fp16 number has 11 digits, which leaves a float 13 for its weight.
  const auto is_short = [](float weight) {
    return (std::bit_cast<uint32_t>(weight) & 0x7FF) == 0 && (weight == 0 || std::fabs(weight) > 0x1p-64F);
  };
  const bool is_emulated = !lowering.arithmetic().fma;
  const bool is_exact = is_emulated && lowering.storage_type_of(input) == StorageType::kFloat16 &&
                        std::ranges::all_of(taps[x].weight, is_short);
  dispatch.constants = {y >= 0, last == x, y_pairs == 1 && x_pairs == 1, is_exact};
  dispatch.operations =
      target.view.shape.count() * 4 * y_pairs * x_pairs * (is_emulated ? kEmulationCost : kOperationsPerRead);
  set_sizes(dispatch, 0, {y_start, 0, y_pairs, x_pairs});
  lowering.add(std::move(dispatch), grid);
}

}  // namespace

View lower(Lowering& lowering, const op::Resize& resize) {
  const Shape& shape = lowering.result_shape();
  // The region of a crop need not be known until the model runs.
  if (resize.coordinates == op::Coordinates::TfCropAndResize || shape.rank() > kMostRank) return {};
  const std::vector<ResizeTaps> taps = resize_taps(resize, lowering.input_tensors(), shape);
  Lookups changed;
  Shape largest = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (taps[axis].identity) continue;
    constexpr int64_t kMostTaps = 256;
    if (taps[axis].taps > kMostTaps || taps[axis].index.size() * 16 > lowering.traits().buffer_range)
      return {};
    changed[axis] = taps[axis].index;
    largest[axis] = std::max(shape[axis], lowering.input_fact(0).shape[axis]);
  }
  if (resize.interpolation == op::Interpolation::Nearest || changed.empty())
    return look_up(lowering, "resize", changed);
  if (changed.size() > 2 && largest.count() * sizeof(float) > lowering.traits().buffer_range) return {};

  View from = lowering.read(0);
  const Order order = from.order();
  const Padded padded = padding_of(from);
  for (auto next = changed.rbegin(); next != changed.rend();) {
    const int64_t x = next++->first, y = next == changed.rend() ? -1 : next++->first;
    Shape reached = from.shape;
    for (const int64_t axis : {x, y < 0 ? x : y}) reached[axis] = shape[axis];
    const Target target = next == changed.rend() ? lowering.result(order, padded)
                                                 : Target{lowering.temporary(reached, order, padded)};
    interpolate(lowering, target, from, taps, y, x);
    from = target.view;
  }
  return from;
}

View lower(Lowering& lowering, const op::Pad& pad) {
  if (lowering.input(2) != kAbsent && !lowering.input_fact(2).is_constant()) return {};
  const PadGeometry geometry = pad_geometry(lowering.input_tensors());
  Lookups lookups;
  for (int axis = 0; axis < geometry.before.rank(); ++axis) {
    const int64_t before = geometry.before[axis], after = geometry.after[axis];
    if (before == 0 && after == 0) continue;
    const PadAxis line(lowering.input_fact(0).shape[axis], before, after);
    if (line.kept <= 0) return {};
    for (int64_t o = 0; o < lowering.result_shape()[axis]; ++o)
      lookups[axis].push_back(line.source(pad.mode, o));
  }
  return look_up(lowering, "pad", lookups,
                 lowering.input(2) != kAbsent ? load_as<float>(lowering.input_fact(2).value, 0) : 0);
}

View lower(Lowering& lowering, const op::Gather& gather) {
  const Fact& indices = lowering.input_fact(1);
  if (gather.indexing != op::Indexing::Slices || !indices.is_constant() || indices.shape.rank() > 1)
    return {};
  const int axis = resolve_axis(gather.axis, lowering.input_fact(0).shape.rank());
  const int64_t extent = lowering.input_fact(0).shape[axis];
  std::vector<int64_t> picked;
  for (int64_t i = 0; i < indices.shape.count(); ++i) {
    const int64_t index = load_word(indices.value, i);
    if (index < -extent || index >= extent) return {};  // The CPU reports it.
    picked.push_back(modulo(index, extent));
  }
  if (picked.size() == 1)
    return *lowering.read(0).sliced(axis, picked[0], 1).reshaped(lowering.result_shape());
  return look_up(lowering, "gather", {{axis, picked}});
}

}  // namespace samebit::gpu
