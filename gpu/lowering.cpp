#include "gpu/lowering.hpp"

#include <algorithm>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::gpu {
namespace {

/// That of the view which has the most distinct elements.
const View& leader_of(const View& first, const std::vector<View>& others) {
  const auto distinct = [](const View& view) {
    int64_t count = 1;
    for (int axis = 0; axis < view.rank(); ++axis) count *= view.strides[axis] == 0 ? 1 : view.shape[axis];
    return count;
  };
  const View* leader = &first;
  for (const View& other : others) leader = distinct(other) > distinct(*leader) ? &other : leader;
  return *leader;
}

/// Whether the shaders can do the primitive on bytes or bools.
bool takes_bytes(const Layer& layer) {
  if (const auto* resize = layer.as<op::Resize>()) return resize->interpolation == op::Interpolation::Nearest;
  return computes_in_integers(layer.precision) ||
         is_one_of<op::Elementwise, op::Pool, op::ArgMax, op::Concat, op::Slice, op::Transpose, op::Reshape,
                   op::Squeeze, op::Unsqueeze, op::Expand>(layer.primitive);
}

/// In a float32 tensor, as a layer sees it.
Tensor rounded_tensor(const Tensor& tensor, StorageType type) {
  switch (type) {
    case StorageType::kFloat32: return tensor;
    case StorageType::kFloat16: return rounded_to_half(tensor);
  }
  __builtin_unreachable();
}

Tensor in_floats(const Tensor& tensor) {
  Tensor floats = Tensor::zeros(DataType::kFloat32, tensor.shape);
  for (int64_t i = 0; i < tensor.count(); ++i) floats.as<float>()[i] = load_as<float>(tensor, i);
  return floats;
}

/// In the type's own elements.
Tensor narrowed_tensor(const Tensor& tensor, StorageType type) {
  switch (type) {
    case StorageType::kFloat32: return tensor;
    case StorageType::kFloat16: return narrowed_to_half(tensor);
  }
  __builtin_unreachable();
}

}  // namespace

Lowering::Lowering(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
                   Backend& host)
    : LoweringBase(job, weights),
      traits_(traits),
      arithmetic_(arithmetic),
      host_(host),
      is_only_output_(job.facts.size()),
      hosted_(job.facts.size(), -1) {
  for (const ValueId value : job.outputs) is_only_output_[value] = true;
  for (const Layer& layer : job.layers) {
    const bool stays_on_host = !has_shaders_for(layer);
    for (const ValueId value : layer.reads()) {
      is_only_output_[value] = false;
      if (stays_on_host && pieces_[value].concat == &layer) pieces_[value] = {};
    }
  }
  plan_.submissions.emplace_back();
}

Plan Lowering::run() && {
  for (const ValueId value : job_.inputs) {
    const Fact& fact = job_.facts[value];
    Plan::Endpoint& endpoint = plan_.inputs.emplace_back();
    if (fact.dead || fact.is_constant()) continue;
    endpoint = {hosted_[value] = new_exchange(fact), Tensor{fact.type, fact.shape}.bytes()};
    waiting_.insert(endpoint.storage);
  }
  lower_layers();
  for (const ValueId value : job_.outputs) plan_.outputs.push_back(output_of(value));
  keep_states();
  return std::move(plan_);
}

void Lowering::lower_layer() {
  if (!has_shaders_for(layer()) || !lower_on_device()) lower_on_host();
}

bool Lowering::has_shaders_for(const Layer& layer) const {
  const auto fits = [&](const Fact& fact) {
    const size_t bytes = std::max(size_of(fact.type), sizeof(float));
    return fact.shape.rank() <= kGridAxes &&
           static_cast<size_t>(fact.shape.count()) <= traits_.buffer_range / bytes / kQuad * kQuad;
  };
  if (layer.outputs.size() != 1 || !has_shader(layer.expression)) return false;
  const Fact& output = job_.facts[layer.outputs[0]];
  // An ArgMax on the device gives indices that a float holds exactly.
  const auto is_indices = [&](ValueId value) {
    return job_.facts[value].type == DataType::kInt64 && !job_.facts[value].is_constant() && views_[value];
  };
  const bool moves_indices =
      is_one_of<op::Gather, op::Slice, op::Transpose, op::Reshape, op::Squeeze, op::Unsqueeze>(
          layer.primitive) &&
      layer.expression.empty() && is_indices(layer.inputs[0]);
  if (moves_indices) return fits(output) && output.shape.count() > 0;
  if (!fits(output) || output.shape.count() == 0 ||
      (output.type != DataType::kFloat32 && !is_narrow(output.type) && !layer.as<op::ArgMax>()))
    return false;

  const std::vector<ValueId> reads = layer.reads_by_index();
  for (size_t read = 0; read < reads.size(); ++read) {
    const ValueId value = reads[read];
    if (value == kAbsent || !is_data_read(layer, read) || job_.facts[value].dead) continue;
    const Fact& fact = job_.facts[value];
    const bool is_operand = read >= layer.inputs.size() || layer.as<op::Elementwise>();
    const bool has_format =
        fact.type == DataType::kFloat32 ||
        (fact.type == DataType::kFloat16 && fact.is_constant() && rounds_read(layer, read)) ||
        (is_foreign(fact.type) && is_operand && (fact.is_constant() || is_indices(value))) ||
        (is_narrow(fact.type) && (is_operand || takes_bytes(layer)));
    if (!has_format || !fits(fact) || (fact.shape.count() == 0 && !layer.as<op::Concat>())) return false;
  }
  return true;
}

bool Lowering::lower_on_device() {
  const Layer& current = layer();
  results_ = infer_primitive(current, facts_);
  expression_is_done_ = current.expression.empty();
  View result = lower_primitive(*this);
  if (!result) return false;

  const ValueId output = current.outputs[0];
  if (!expression_is_done_) {
    Target target{{.shape = job_.facts[output].shape}};
    fuse_expression(target);
    const View input = result.broadcast_to(target.view.shape);
    const View& leader = leader_of(input, target.epilogue.operands);
    result = target.view = place(output, leader.order(), padding_of(leader));
    map("elementwise", target, input);
  }
  views_[output] = result;
  return true;
}

void Lowering::fuse_expression(Target& target) {
  const Layer& current = layer();
  std::vector<View> operands(current.operands.size());
  for (const Instruction& instruction : current.expression) {
    if (instruction.opcode != Opcode::kInput || instruction.a == 0) continue;
    operands[instruction.a - 1] =
        read(current.inputs.size() + instruction.a - 1).broadcast_to(target.view.shape);
  }
  target.epilogue.then(current.expression, operands, expression_math(current));
  expression_is_done_ = true;
}

View Lowering::read(size_t index, int quad_axis) {
  const size_t inputs = layer().inputs.size();
  const ValueId value = index < inputs ? input(index) : layer().operands[index - inputs];
  const Fact& fact = job_.facts[value];
  const StorageType type = storage_type_of_read(layer(), index, fact.type);
  if (type == StorageType::kFloat32)
    return is_foreign(fact.type) && fact.is_constant() ? constant(in_floats(fact.value)) : view_of(value);
  if (fact.is_constant()) {
    const View view = constant(rounded_tensor(fact.value, type));
    plan_.storages[view.storage].rounds_to = type;
    return view;
  }
  const View view = view_of(value);
  return quad_axis < 0 ? rounded(view, type, view.order(), padding_of(view))
                       : rounded(view, type, innermost(view.rank(), quad_axis), Padded::kYes);
}

View Lowering::read_in_quads(size_t index, int axis) {
  const View view = read(index, axis);
  if (view.shape[axis] == 1 || is_in_quads(view, axis)) return view;
  return copied(view, innermost(view.rank(), axis), Padded::kYes);
}

View Lowering::weights(size_t index, int64_t variant, const Arrange& arrange) {
  const Fact& fact = input_fact(index);
  if (!fact.is_constant()) {
    const View arranged = arrange(copied(read(index), row_major(fact.shape.rank()), Padded::kNo));
    return copied(arranged, row_major(arranged.rank()), Padded::kYes);
  }
  const View source = arrange({0, DataType::kFloat32, fact.shape, fact.shape.strides()});
  // fp16 holds the difference of any two bytes.
  const StorageType stored =
      stored_as(is_byte(fact.type) ? StorageType::kFloat16 : storage_type_of_read(layer(), index, fact.type),
                arithmetic_);
  return weights(index, variant, source.shape, stored, [&](const Tensor& given) {
    Tensor dense = Tensor::zeros(DataType::kFloat32, source.shape);
    copy_strided(given, source.offset, source.strides, dense);
    return dense;
  });
}

View Lowering::weights(size_t index, int64_t variant, const Shape& shape, StorageType stored,
                       const std::function<Tensor(const Tensor&)>& make) {
  const View view =
      new_view({Storage::Kind::kConstant, data_type(stored)}, shape, row_major(shape.rank()), Padded::kYes);
  Storage& storage = plan_.storages[view.storage];
  const auto pack = [&] {
    const Tensor& given = input_fact(index).value;
    const Tensor dense =
        make(is_byte(given.type)
                 ? centered_weights(layer().primitive, given, optional_constant(Int8Inputs::kWeightZero))
                 : rounded_tensor(given, storage_type_of_read(layer(), index, given.type)));
    const Tensor padded = Tensor::zeros(DataType::kFloat32, {storage.elements});
    for (int64_t line = 0; line * storage.used < dense.count(); ++line)
      std::copy_n(dense.as<float>() + line * storage.used, storage.used,
                  padded.as<float>() + line * storage.line);
    const auto packed = Constant::of(narrowed_tensor(padded, stored));
    packed->outlives_plan = job_.is_model_constant[input(index)];
    return packed;
  };
  storage.constant =
      std::static_pointer_cast<Constant>(cached(input(index), {static_cast<int>(stored), variant}, pack));
  return view;
}

View Lowering::constant(const Tensor& tensor) {
  return new_view({.kind = Storage::Kind::kConstant, .type = tensor.type, .constant = Constant::of(tensor)},
                  tensor.shape, row_major(tensor.shape.rank()), Padded::kNo);
}

Target Lowering::result(const Order& order, Padded padded, Epilogue head) {
  // A pool whose window is all padding gives the lowest number.
  if (is_byte(results_[0].type)) head.then(text("to_", results_[0].type).c_str());
  const bool fuses = !expression_is_done_ && is_light(layer().expression) &&
                     results_[0].type == DataType::kFloat32 &&
                     job_.facts[layer().outputs[0]].shape == result_shape();
  Target target{{.shape = result_shape()}, std::move(head)};
  if (fuses) fuse_expression(target);
  target.view = plain_result(order, padded);
  return target;
}

View Lowering::plain_result(const Order& order, Padded padded) {
  return expression_is_done_ ? place(layer().outputs[0], order, padded)
                             : temporary(result_shape(), order, padded);
}

View Lowering::allocate(ValueId value, const Order& order, Padded padded) {
  const Fact& fact = job_.facts[value];
  const Shape& shape = fact.shape;
  const Storage storage{.type = is_narrow(fact.type) ? DataType::kFloat32 : fact.type,
                        .rounds_to = storage_types_[value],
                        .holds = fact.type};
  // The host takes it as it is.
  if (is_only_output_[value] || storage.type != DataType::kFloat32)
    return new_view(storage, shape, row_major(shape.rank()), Padded::kNo);
  return new_view(storage, shape, order, padded);
}

Shape Lowering::room_for(const Shape& shape, const Order& order, Padded padded) const {
  if (padded == Padded::kNo || shape.rank() == 0) return shape;
  Shape room = shape;
  int64_t& extent = room[order[shape.rank() - 1]];
  const int64_t whole = round_up(extent, kQuad);
  if (extent > 1 && shape.count() / extent * whole * sizeof(float) <= traits_.buffer_range) extent = whole;
  return room;
}

View Lowering::new_view(Storage storage, const Shape& shape, const Order& order, Padded padded) {
  const Shape room = room_for(shape, order, padded);
  storage.used = room == shape ? shape.count() : shape[order[shape.rank() - 1]];
  storage.line = round_up(std::max<int64_t>(storage.used, 1), kQuad);
  storage.elements = room.count();
  const View view{static_cast<int>(plan_.storages.size()), storage.type, shape, dense_strides(room, order)};
  plan_.storages.push_back(std::move(storage));
  return view;
}

View Lowering::temporary(const Shape& shape, const Order& order, Padded padded, StorageType rounds_to) {
  return new_view({.rounds_to = rounds_to}, shape, order, padded);
}

View Lowering::new_copy(const View& view, const Order& order, Padded padded, StorageType rounds_to) {
  const DataType holds = is_byte(view.type) ? view.type : plan_.storages[view.storage].holds;
  const View copy = new_view({.rounds_to = rounds_to, .holds = holds}, view.shape, order, padded);
  if (view.strides == copy.strides && storage_type_of(view) == rounds_to && view.offset % kQuad == 0)
    return view;
  map("copy", {copy}, view);
  return copy;
}

}  // namespace samebit::gpu
