#include "runtime/cpu/lowering.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::cpu {
namespace {

bool is_finite(const Tensor& weights) {
  // An infinite exponent carries into the sign bit.
  uint32_t carries = 0;
  for (const float weight : std::span(weights.as<float>(), weights.count())) {
    carries |= (std::bit_cast<uint32_t>(weight) & 0x7F800000U) + 0x00800000U;
  }
  return carries >> 31 == 0;
}

/// Runs a step on constants, at planning time.
void run_now(const Step& step, const Plan& plan) {
  std::vector<Image> images;
  for (int64_t image = 0; image < step.batch.count(); ++image) {
    images.clear();
    for (const Port& port : step.ports)
      images.push_back(step.image_of(port, plan.storages[port.storage].constant.as<std::byte>(), image));
    step.run({images.data(), {0, step.rows()}, {0, step.parts}, nullptr, nullptr});
  }
}

}  // namespace

Plan make_plan(const Job& job, const kernels::Kernels& kernels, WeightCache& weights, int threads,
               size_t cache_bytes) {
  Plan plan = Lowering(job, kernels, weights, cache_bytes).run();
  order_steps(plan);
  align_rows(plan);
  schedule(plan, threads);
  if constexpr (kHasHalves || kHasBytes) choose_formats(plan, kernels);
  plan_memory(plan, threads);
  return plan;
}

Lowering::Lowering(const Job& job, const kernels::Kernels& kernels, WeightCache& weights, size_t cache_bytes)
    : LoweringBase(job, weights),
      kernels_(kernels),
      plan_{.cache_bytes = cache_bytes},
      stands_for_(job.facts.size()),
      first_output_(job.facts.size(), -1),
      next_output_(job.outputs.size()),
      is_read_as_image_(job.facts.size()) {
  for (const Layer& each : job.layers) {
    if (is_one_of<op::Conv, op::ConvTranspose>(each.primitive)) is_read_as_image_[each.inputs[0]] = true;
  }
  std::iota(stands_for_.begin(), stands_for_.end(), 0);
  for (int index = static_cast<int>(job.outputs.size()) - 1; index >= 0; --index)
    next_output_[index] = std::exchange(first_output_[job.outputs[index]], index);
}

Plan Lowering::run() && {
  for (size_t i = 0; i < job_.inputs.size(); ++i) {
    const Fact& known = fact(job_.inputs[i]);
    if (known.dead || known.is_constant()) continue;
    views_[job_.inputs[i]] =
        new_view(Storage::Kind::kInput, known.type, known.shape, row_major(known.shape.rank()));
    plan_.storages.back().place = i;
  }
  lower_layers();
  for (const ValueId value : job_.outputs) emit_outputs_of(value);
  return std::move(plan_);
}

void Lowering::lower_operations() {
  const Layer& current = layer();
  const auto is_empty = [&](ValueId value) { return !fact(value).dead && fact(value).shape.count() == 0; };
  if (std::all_of(current.outputs.begin(), current.outputs.end(), is_empty)) {
    for (const ValueId value : current.outputs) {
      views_[value] = temporary(fact(value).type, fact(value).shape, row_major(fact(value).shape.rank()));
    }
    return;
  }

  results_ = infer_primitive(current, facts_);
  pending_ = current.expression;
  in_place_ = false;
  // Empty inputs matter to no kernel. Concat skips them, and to the rest of the views they are only shapes.
  const bool is_view = current.as<op::Concat>() || current.as<op::Merge>();
  const auto has_data = [&](size_t i) { return input(i) == kAbsent || !is_empty(input(i)); };
  View result = is_view || has_data(0) ? lower_primitive(*this) : View{};
  if (!result) {
    const std::vector<View> all = lower_reference(*this);
    for (size_t i = 1; i < all.size(); ++i) views_[current.outputs[i]] = all[i];
    result = all[0];
  }
  views_[current.outputs[0]] = pending_.empty() ? result : lower_expression(*this, result, in_place_);
}

void Lowering::emit_outputs_of(ValueId value) {
  if (fact(value).dead || fact(value).shape.count() == 0) return;
  for (int index = std::exchange(first_output_[value], -1); index >= 0; index = next_output_[index]) {
    View output = view(value);
    const Storage& home = plan_.storages[output.storage];
    const bool fills_storage = home.bytes == output.shape.count() * size_of(output.type);
    if (home.kind != Storage::Kind::kArena || !fills_storage || !output.is_row_major()) {
      const View from = std::exchange(output, temporary(output.type, output.shape, row_major(output.rank())));
      add(copy_step(kernels_, output, from));
    }
    plan_.storages[output.storage].kind = Storage::Kind::kOutput;
    plan_.storages[output.storage].place = index;
    if (is_float(output.type)) add(canonicalize_step(kernels_, output));
  }
}

const Tensor* Lowering::constant(ValueId value) const {
  return value != kAbsent && fact(value).is_constant() ? &fact(value).value : nullptr;
}

View Lowering::view(ValueId value) {
  if (!views_[value]) views_[value] = constant_view(fact(value).value);
  return views_[value];
}

View Lowering::result(const Order& order) {
  // Nothing is rounded between the primitive and the expression, but for fp16 totals.
  const ValueId output = layer().outputs[0];
  const bool is_exact = storage_types_[output] == StorageType::kFloat32;
  const bool is_like_result = fact(output).shape == results_[0].shape &&
                              fact(output).type == DataType::kFloat32 &&
                              results_[0].type == DataType::kFloat32;
  in_place_ = pending_.empty() || (is_like_result && has_kernel(pending_) && is_exact);
  if (in_place_) return place(output, order);
  const View view = temporary(results_[0].type, results_[0].shape, order);
  if (layer().half_totals) plan_.storages[view.storage].rounds_to = StorageType::kFloat16;
  return view;
}

View Lowering::allocate(ValueId value, const Order& order, Padded /*padded*/) {
  const View view = temporary(fact(value).type, fact(value).shape, order);
  plan_.storages[view.storage].rounds_to = storage_types_[value];
  return view;
}

View Lowering::new_view(Storage::Kind kind, DataType type, const Shape& shape, const Order& order) {
  plan_.storages.push_back({kind, Tensor{type, shape}.bytes()});
  return {static_cast<int>(plan_.storages.size() - 1), type, shape, dense_strides(shape, order)};
}

View Lowering::temporary(DataType type, const Shape& shape, const Order& order) {
  return new_view(Storage::Kind::kArena, type, shape, order);
}

View Lowering::constant_view(Tensor tensor) {
  const View view =
      new_view(Storage::Kind::kConstant, tensor.type, tensor.shape, row_major(tensor.shape.rank()));
  plan_.storages.back().constant = std::move(tensor);
  return view;
}

View Lowering::new_copy(const View& view, const Order& order, Padded /*padded*/, StorageType rounds_to) {
  const bool is_constant =
      plan_.storages[view.storage].kind == Storage::Kind::kConstant && rounds_to == StorageType::kFloat32;
  View copy = is_constant ? constant_view(Tensor::zeros(view.type, view.shape))
                          : temporary(view.type, view.shape, order);
  copy.strides = dense_strides(view.shape, order);
  plan_.storages[copy.storage].rounds_to = rounds_to;
  if (view.shape.count() == 0) return copy;
  if (is_constant) {
    run_now(copy_step(kernels_, copy, view), plan_);
  } else {
    add(copy_step(kernels_, copy, view));
  }
  return copy;
}

View Lowering::contiguous(const View& view, int axis) {
  return view.is_contiguous(axis) ? view : copied(view, innermost(view.rank(), axis));
}

std::shared_ptr<const PackedWeights> Lowering::packed(ValueId weights, int64_t variant,
                                                      const std::function<PackedWeights()>& pack,
                                                      Format format) {
  const auto pack_as = [&] { return std::make_shared<PackedWeights>(pack().converted(kernels_, format)); };
  return std::static_pointer_cast<PackedWeights>(
      computes_in_integers(layer().precision)
          ? packed_inputs(variant, pack_as)
          : cached(stands_for_[weights], {kernels_.lanes, variant}, pack_as));
}

WeightCache::Packed Lowering::packed_inputs(int64_t variant,
                                            const std::function<WeightCache::Packed()>& pack) {
  ValueId key = input(1);
  for (const ValueId value : layer().inputs) {
    if (constant(value) && !job_.is_model_constant[value]) key = value;
  }
  return cached(key, {kernels_.lanes, variant}, pack);
}

std::optional<std::vector<float>> Lowering::by_channel(const Instruction& leaf, int axis) const {
  using Channels = std::vector<float>;
  const Shape& shape = results_[0].shape;
  if (const std::optional<float> value = as_float_constant(leaf))
    return Channels(shape[axis], layer().half_totals ? round_to_half(*value) : *value);
  if (leaf.opcode != Opcode::kInput || leaf.a == 0 || leaf.type != DataType::kFloat32) return std::nullopt;
  const Tensor* tensor = constant(layer().operands[leaf.a - 1]);
  if (!tensor) return std::nullopt;
  const float* values = tensor->as<float>();
  if (tensor->count() == 1) return Channels(shape[axis], *values);
  const int own_axis = axis - shape.rank() + tensor->shape.rank();
  if (own_axis < 0 || tensor->shape[own_axis] != tensor->count()) return std::nullopt;
  return Channels(values, values + tensor->count());
}

bool Lowering::has_finite_weights() {
  if (computes_in_integers(layer().precision)) return true;
  constexpr WeightCache::Key kScan{0, 0};  // No kernel has zero lanes.
  const auto scan = [&] { return std::make_shared<bool>(is_finite(*constant(input(1)))); };
  return *std::static_pointer_cast<bool>(cached(stands_for_[input(1)], kScan, scan));
}

int Lowering::batch_axes_of(const View& view) const {
  if (plan_.steps.empty() || plan_.steps.back().ports[0].storage != view.storage || !view.is_row_major())
    return 0;
  for (int axes = 0; axes + 2 <= view.rank(); ++axes) {
    if (view.shape.part(0, axes).count() == plan_.steps.back().batch.count()) return axes;
  }
  return 0;
}

void Lowering::add(Step step) {
  // The executor counts tasks in 32 bits, and the scheduler multiplies counts of rows.
  if (step.batch.count() > INT32_MAX / step.rows())
    fail(ErrorCode::kUnsupported, "a batch of ", step.batch, " with ", step.rows(), " rows is too large");
  step.layer = layer_;
  plan_.steps.push_back(std::move(step));
}

}  // namespace samebit::cpu
