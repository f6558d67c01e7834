// From views to the ports and the grid of a dispatch.

#include <algorithm>

#include "gpu/lowering.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::gpu {
namespace {

Lanes lanes_of(const View& view, const Storage* written) {
  const int last = view.rank() - 1;
  if (view.shape[last] == 1 || view.strides[last] == 0) return Lanes::kSame;
  if (!is_in_quads(view, last)) return Lanes::kScattered;
  if (!written) return Lanes::kAdjacent;
  // A last quad that is not full may only spill into padding.
  const bool ends_line = view.offset % written->line + view.shape[last] == written->used;
  const bool is_whole = view.shape[last] % kQuad == 0 || ends_line;
  return is_whole && written->type == DataType::kFloat32 ? Lanes::kAdjacent : Lanes::kScattered;
}

/// Merges the first `axes` axes of all the views, and returns their extents.
Shape merge_batch(std::span<View* const> views, int axes) {
  Shape batch = views[0]->shape.part(0, axes);
  std::vector<Shape> strides;
  for (const View* view : views) strides.push_back(view->strides.part(0, axes));
  merge_axes(batch, strides);
  for (size_t i = 0; i < views.size(); ++i) {
    View& view = *views[i];
    Shape shape = batch;
    for (int axis = axes; axis < view.rank(); ++axis) {
      shape.push_back(view.shape[axis]);
      strides[i].push_back(view.shape[axis] == 1 ? 0 : view.strides[axis]);
    }
    view.shape = shape;
    view.strides = strides[i];
  }
  return batch;
}

}  // namespace

Target Target::transformed(const std::function<View(const View&)>& change) const {
  Target result{change(view), epilogue};
  for (View& operand : result.epilogue.operands) operand = change(operand);
  return result;
}

View with_axes(const View& view, const Shape& axes) {
  View result{view.storage, view.type, {}, {}, view.offset};
  for (const int64_t axis : axes) {
    result.shape.push_back(axis < 0 ? 1 : view.shape[axis]);
    result.strides.push_back(axis < 0 ? 0 : view.strides[axis]);
  }
  return result;
}

bool is_in_quads(const View& view, int axis) {
  for (int other = 0; other < view.rank(); ++other) {
    if (other != axis && view.shape[other] > 1 && view.strides[other] % kQuad != 0) return false;
  }
  return view.strides[axis] == 1 && view.offset % kQuad == 0;
}

Padded padding_of(const View& view) {
  return static_cast<Padded>(view.rank() > 0 &&
                             is_in_quads(view, static_cast<int>(view.order()[view.rank() - 1])));
}

void also_step(Port& port, int64_t stride) {
  if (port.lanes == Lanes::kAdjacent && stride % kQuad != 0) port.lanes = Lanes::kScattered;
}

Shape in_quads(Shape grid) {
  grid[grid.rank() - 1] = divide_up(grid[grid.rank() - 1], kQuad);
  return grid;
}

void set_sizes(Dispatch& dispatch, size_t first, std::initializer_list<int64_t> sizes) {
  for (const int64_t size : sizes) dispatch.parameters.sizes.at(first++) = static_cast<int32_t>(size);
}

void Lowering::map(const char* name, const Target& target, const View& input) {
  const Order order = target.view.order();
  const auto in_order = [&](const View& view) { return view ? view.transposed(order) : view; };
  Shape batch;
  Dispatch dispatch = start(name, Kernel::kMap, target.transformed(in_order), in_order(input), {}, 0, batch);
  add(std::move(dispatch), in_quads(batch));
}

/// Copies the operands that find no buffer of their own into one storage.
void Lowering::bundle_operands(Epilogue& epilogue) {
  std::vector<int> storages;
  for (const View& operand : epilogue.operands) {
    if (std::find(storages.begin(), storages.end(), operand.storage) == storages.end())
      storages.push_back(operand.storage);
  }
  const int buffers = traits_.buffers - kFirstOperand;
  if (std::ssize(storages) <= buffers) return;
  storages.resize(buffers - 1);

  const int bundle = temporary({0}, {0}, Padded::kNo).storage;
  for (View& operand : epilogue.operands) {
    if (std::find(storages.begin(), storages.end(), operand.storage) != storages.end()) continue;
    View distinct = operand;
    for (int axis = 0; axis < distinct.rank(); ++axis) {
      if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
    }
    Storage& storage = plan_.storages[bundle];
    const View copy{bundle, DataType::kFloat32, distinct.shape, distinct.shape.strides(), storage.elements};
    storage.elements += round_up(distinct.shape.count(), kQuad);
    if (storage.bytes() > traits_.buffer_range)
      fail(ErrorCode::kDevice, layer().label(),
           ": its operands are too many and too large for this GPU's buffers");
    map("copy", {copy}, distinct);
    operand = copy.broadcast_to(operand.shape);
  }
}

Dispatch Lowering::start(const char* name, Kernel kernel, Target target, const View& input,
                         const View& weights, int own_axes, Shape& batch) {
  bundle_operands(target.epilogue);
  std::vector<View> views{target.view, input, weights};
  views.insert(views.end(), target.epilogue.operands.begin(), target.epilogue.operands.end());
  std::vector<View*> present;
  for (View& view : views) {
    if (view) present.push_back(&view);
  }
  batch = merge_batch(present, target.view.rank() - own_axes);

  Dispatch dispatch{.name = name,
                    .kernel = kernel,
                    .layer = layer_,
                    .group_size = traits_.family.group_size,
                    .epilogue = std::move(target.epilogue)};
  dispatch.half_totals = layer_ >= 0 && layer().half_totals;
  Parameters& parameters = dispatch.parameters;
  parameters.lanes = static_cast<int32_t>(views[kOutput].shape[views[kOutput].rank() - 1]);
  std::copy(dispatch.epilogue.constants.begin(), dispatch.epilogue.constants.end(),
            parameters.constants.begin());
  dispatch.ports.resize(views.size());
  int next_buffer = kFirstOperand;
  for (int number = 0; number < std::ssize(views); ++number) {
    const View& view = views[number];
    if (!view) continue;
    int buffer = number < kFirstOperand ? number : -1;
    for (int other = kFirstOperand; other < number; ++other) {
      if (views[other].storage == view.storage) buffer = dispatch.ports[other].buffer;
    }
    dispatch.ports[number] = {view.storage,
                              lanes_of(view, number == kOutput ? &plan_.storages[view.storage] : nullptr),
                              buffer < 0 ? next_buffer++ : buffer};
    parameters.ports[number].offset = static_cast<int32_t>(view.offset);
    for (int axis = 0; axis < view.rank(); ++axis)
      parameters.ports[number].strides.at(kGridAxes - view.rank() + axis) =
          static_cast<int32_t>(view.strides[axis]);
  }
  std::copy_n(parameters.ports[kInput].strides.end() - 4, 4, parameters.input_strides.begin());
  std::copy_n(parameters.ports[kWeights].strides.end() - 4, 4, parameters.weight_strides.begin());
  return dispatch;
}

void set_tile(Dispatch& dispatch, int64_t results) {
  dispatch.results = static_cast<int>(results);
  for (size_t number = kFirstOperand; number < dispatch.ports.size(); ++number) {
    const auto& strides = dispatch.parameters.ports[number].strides;
    dispatch.ports[number].is_per_channel = strides[kGridAxes - 3] == 0 && strides[kGridAxes - 2] == 0;
  }
}

void Lowering::add(Dispatch dispatch, const Shape& grid) {
  for (int axis = 0; axis < grid.rank(); ++axis)
    dispatch.parameters.grid.at(kGridAxes - grid.rank() + axis) = Divisor::of(grid[axis]);
  // Each axis but the first costs a division.
  dispatch.axes = grid.rank();
  while (dispatch.axes > 1 && grid[grid.rank() - dispatch.axes] == 1) --dispatch.axes;
  dispatch.parameters.count = static_cast<int32_t>(grid.count());
  if (dispatch.invocations == 0) dispatch.invocations = grid.count();

  constexpr int64_t kOperationsPerInvocation = 64;
  const int64_t per_invocation =
      kOperationsPerInvocation + dispatch.results * kQuad * dispatch.epilogue.cost(arithmetic_);
  const int64_t multiply_adds = dispatch.multiply_adds;
  const int64_t operations = dispatch.operations + per_invocation * dispatch.invocations +
                             multiply_adds * (is_emulated(dispatch.terms, arithmetic_) ? kEmulationCost : 1);
  // One that is too much for a submission is cut between its work groups.
  const int64_t groups = divide_up(dispatch.invocations, dispatch.group_size);
  const int64_t per_group = divide_up(operations, groups);
  const int64_t pieces = divide_up(groups, std::max<int64_t>(traits_.family.submission / per_group, 1));
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const int64_t first = groups * piece / pieces, count = groups * (piece + 1) / pieces - first;
    dispatch.parameters.first_group = static_cast<int32_t>(first);
    dispatch.invocations = count * dispatch.group_size;
    dispatch.operations = count * per_group;
    dispatch.multiply_adds = multiply_adds / pieces;
    add_to_submission(dispatch);
  }
}

void Lowering::add_to_submission(const Dispatch& dispatch) {
  const Submission& open = plan_.submissions.back();
  if (!open.calls.empty() ||
      (open.operations > 0 && open.operations + dispatch.operations > traits_.family.submission))
    plan_.submissions.emplace_back();
  Submission& submission = plan_.submissions.back();
  submission.operations += dispatch.operations;
  for (const Port& port : dispatch.ports) {
    if (waiting_.erase(port.storage) > 0) submission.uploads.push_back(port.storage);
  }
  submission.dispatches.push_back(dispatch);
}

}  // namespace samebit::gpu
