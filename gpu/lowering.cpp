#include "gpu/lowering.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/graph/blame.hpp"
#include "runtime/primitives/precision.hpp"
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

}  // namespace

Plan make_plan(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
               Backend& cpu) {
  return Lowering(job, traits, arithmetic, weights, cpu).run();
}

Lowering::Lowering(const Job& job, const Traits& traits, const Arithmetic& arithmetic, WeightCache& weights,
                   Backend& cpu)
    : job_(job),
      traits_(traits),
      arithmetic_(arithmetic),
      weights_(weights),
      cpu_(cpu),
      is_rounded_(find_rounded_values(job)),
      is_only_output_(job.facts.size()),
      views_(job.facts.size()),
      hosted_(job.facts.size(), -1),
      pieces_(find_concat_pieces(job, is_rounded_)) {
  for (const ValueId value : job.outputs) is_only_output_[value] = true;
  for (const Layer& layer : job.layers) {
    const bool stays_on_host = !has_shaders_for(layer);
    for (const ValueId value : layer.reads()) {
      is_only_output_[value] = false;
      if (stays_on_host && pieces_[value].concat == &layer) pieces_[value] = {};
    }
  }
  plan_.stages.emplace_back();
}

Plan Lowering::run() && {
  for (const ValueId value : job_.inputs) {
    const Fact& fact = job_.facts[value];
    Plan::Endpoint& endpoint = plan_.inputs.emplace_back();
    if (fact.dead || fact.is_constant()) continue;
    endpoint = {hosted_[value] = new_exchange(fact), Tensor{fact.type, fact.shape}.bytes()};
    waiting_.insert(endpoint.storage);
  }
  for (size_t i = 0; i < job_.layers.size(); ++i) {
    layer_ = job_.layer_indices[i];
    current_ = &job_.layers[i];
    try {
      if (!has_shaders_for(layer()) || !lower_on_device()) lower_on_host();
    } catch (...) {
      rethrow_for(layer());
    }
  }
  layer_ = -1;
  for (const ValueId value : job_.outputs) plan_.outputs.push_back(output_of(value));
  return std::move(plan_);
}

bool Lowering::has_shaders_for(const Layer& layer) const {
  const auto fits = [&](const Fact& fact) {
    const size_t bytes = std::max(size_of(fact.type), sizeof(float));
    return fact.shape.rank() <= kGridAxes &&
           static_cast<size_t>(fact.shape.count()) <= traits_.buffer_range / bytes / kQuad * kQuad;
  };
  if (layer.outputs.size() != 1 || !has_shader(layer.expression)) return false;
  const Fact& output = job_.facts[layer.outputs[0]];
  if (!fits(output) || output.shape.count() == 0 ||
      (output.type != DataType::kFloat32 && !layer.as<op::ArgMax>()))
    return false;

  size_t index = 0;
  for (const auto* list : {&layer.inputs, &layer.operands}) {
    for (const ValueId value : *list) {
      const size_t read = index++;
      if (value == kAbsent || !is_data_read(layer, read) || job_.facts[value].dead) continue;
      const Fact& fact = job_.facts[value];
      const bool is_byte = fact.type == DataType::kUint8 || fact.type == DataType::kBool;
      const bool has_format =
          fact.type == DataType::kFloat32 ||
          (fact.type == DataType::kFloat16 && fact.is_constant() && rounds_read(layer, read)) ||
          (is_byte && (list == &layer.operands || layer.as<op::Elementwise>()));
      if (!has_format || !fits(fact) || (fact.shape.count() == 0 && !layer.as<op::Concat>())) return false;
    }
  }
  return true;
}

bool Lowering::lower_on_device() {
  const Layer& current = layer();
  result_ = infer_primitive(current, job_.facts)[0];
  expression_is_done_ = current.expression.empty();
  View result = std::visit(
      [&](const auto& primitive) {
        if constexpr (requires { lower(*this, primitive); }) return lower(*this, primitive);
        return lower_view(*this);
      },
      current.primitive);
  if (!result) return false;

  const ValueId output = current.outputs[0];
  if (!expression_is_done_) {
    Target target{{.shape = job_.facts[output].shape}};
    fuse_expression(target);
    const View input = result.broadcast_to(target.view.shape);
    const View& leader = leader_of(input, target.formula.operands);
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
  target.formula.then(current.expression, operands, rounds_each_instruction(current));
  expression_is_done_ = true;
}

View Lowering::read(size_t index, int quad_axis) {
  const Layer& current = layer();
  const size_t inputs = current.inputs.size();
  const ValueId value = index < inputs ? current.inputs[index] : current.operands[index - inputs];
  const Fact& fact = job_.facts[value];
  const bool rounds = rounds_read(current, index) && is_float(fact.type);
  if (rounds && fact.is_constant()) {
    const View view = constant(rounded_to_half(fact.value));
    plan_.storages[view.storage].rounded = true;
    return view;
  }
  const View view = view_of(value);
  if (!rounds || plan_.storages[view.storage].rounded) return view;
  return quad_axis < 0 ? copied(view, view.order(), padding_of(view), true)
                       : copied(view, innermost(view.rank(), quad_axis), Padded::kYes, true);
}

View Lowering::read_in_quads(size_t index, int axis) {
  const View view = read(index, axis);
  if (view.shape[axis] == 1 || is_in_quads(view, axis)) return view;
  return copied(view, innermost(view.rank(), axis), Padded::kYes);
}

View Lowering::weights(size_t index, int64_t variant, const std::function<View(const View&)>& arrange) {
  const Fact& fact = input(index);
  if (!fact.is_constant()) {
    const View arranged = arrange(copied(read(index), row_major(fact.shape.rank()), Padded::kNo));
    return copied(arranged, row_major(arranged.rank()), Padded::kYes);
  }
  const View source = arrange({0, DataType::kFloat32, fact.shape, fact.shape.strides()});
  const DataType stored = rounds_read(layer(), index) ? DataType::kFloat16 : DataType::kFloat32;
  return weights(index, variant, source.shape, stored, [&](const Tensor& given) {
    Tensor dense = Tensor::zeros(DataType::kFloat32, source.shape);
    copy_strided(given, source.offset, source.strides, dense);
    return dense;
  });
}

View Lowering::weights(size_t index, int64_t variant, const Shape& shape, DataType stored,
                       const std::function<Tensor(const Tensor&)>& make) {
  const View view =
      new_view({Storage::Kind::kConstant, stored}, shape, row_major(shape.rank()), Padded::kYes);
  Storage& storage = plan_.storages[view.storage];
  const bool lasts = job_.is_model_constant[layer().inputs[index]];
  const auto pack = [&] {
    const Tensor& given = input(index).value;
    const Tensor dense = make(rounds_read(layer(), index) ? rounded_to_half(given) : given);
    const Tensor padded = Tensor::zeros(DataType::kFloat32, {storage.elements});
    for (int64_t line = 0; line * storage.used < dense.count(); ++line)
      std::copy_n(dense.as<float>() + line * storage.used, storage.used,
                  padded.as<float>() + line * storage.line);
    const auto packed = Constant::of(stored == DataType::kFloat16 ? narrowed_to_half(padded) : padded);
    packed->outlives_plan = lasts;
    return packed;
  };
  storage.constant =
      lasts ? std::static_pointer_cast<Constant>(weights_.get(layer_, {kQuad, variant}, pack)) : pack();
  return view;
}

View Lowering::constant(const Tensor& tensor) {
  return new_view({.kind = Storage::Kind::kConstant, .type = tensor.type, .constant = Constant::of(tensor)},
                  tensor.shape, row_major(tensor.shape.rank()), Padded::kNo);
}

Target Lowering::result(const Order& order, Padded padded, Formula head) {
  const bool fuses = !expression_is_done_ && is_light(layer().expression) &&
                     result_.type == DataType::kFloat32 &&
                     job_.facts[layer().outputs[0]].shape == result_.shape;
  Target target{{.shape = result_.shape}, std::move(head)};
  if (fuses) fuse_expression(target);
  target.view = plain_result(order, padded);
  return target;
}

View Lowering::plain_result(const Order& order, Padded padded) {
  return expression_is_done_ ? place(layer().outputs[0], order, padded)
                             : temporary(result_.shape, order, padded);
}

View Lowering::place(ValueId value, const Order& order, Padded padded) {
  const Fact& fact = job_.facts[value];
  const Shape& shape = fact.shape;
  if (views_[value]) return views_[value];
  if (const auto [concat, axis, start] = pieces_[value]; concat) {
    const ValueId whole = concat->outputs[0];
    views_[whole] = place(whole, order, Padded::kYes);
    return views_[whole].sliced(axis, start, shape[axis]);
  }
  const Storage storage{.type = fact.type, .rounded = is_rounded_[value]};
  // The host takes it as it is.
  if (is_only_output_[value] || fact.type != DataType::kFloat32)
    return new_view(storage, shape, row_major(shape.rank()), Padded::kNo);
  return new_view(storage, shape, order, padded);
}

View Lowering::new_view(Storage storage, const Shape& shape, const Order& order, Padded padded) {
  Shape room = shape;
  storage.used = shape.count();
  storage.line = round_up(std::max<int64_t>(storage.used, 1), kQuad);
  if (padded == Padded::kYes && shape.rank() > 0) {
    int64_t& extent = room[order[shape.rank() - 1]];
    const int64_t rounded = round_up(extent, kQuad);
    if (extent > 1 && storage.used / extent * rounded * sizeof(float) <= traits_.buffer_range) {
      storage.used = extent;
      storage.line = extent = rounded;
    }
  }
  storage.elements = room.count();
  const View view{static_cast<int>(plan_.storages.size()), storage.type, shape, dense_strides(room, order)};
  plan_.storages.push_back(std::move(storage));
  return view;
}

View Lowering::temporary(const Shape& shape, const Order& order, Padded padded, bool rounded) {
  return new_view({.rounded = rounded}, shape, order, padded);
}

View Lowering::copied(const View& view, const Order& order, Padded padded, bool rounds) {
  const View copy = temporary(view.shape, order, padded, rounds || plan_.storages[view.storage].rounded);
  const bool is_rounded = plan_.storages.back().rounded;
  if (view.strides == copy.strides && plan_.storages[view.storage].rounded == is_rounded &&
      view.offset % kQuad == 0)
    return view;
  if (const View earlier = copies_.find(view, copy.strides, is_rounded)) return earlier;
  map("copy", {copy}, view);
  copies_.add(view, copy, is_rounded);
  return copy;
}

}  // namespace samebit::gpu
