#include "runtime/cpu/lowering.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/graph/failure.hpp"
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

Plan make_plan(const Job& job, const kernels::Kernels& kernels, WeightCache& weights, int threads) {
  Plan plan = Lowering(job, kernels, weights).run();
  order_steps(plan);
  align_rows(plan);
  schedule(plan, threads);
  choose_formats(plan, kernels);
  plan_memory(plan, threads);
  return plan;
}

std::vector<const Layer*> find_concats(const Job& job, const std::vector<bool>& is_rounded) {
  constexpr int kMaxNesting = 64;  // Bounds the recursion of `place`.
  std::vector<const Layer*> concat_of(job.facts.size());
  std::vector<int> nesting(job.facts.size());
  for (const int index : job.layers) {
    const Layer& layer = job.graph.layers[index];
    if (!layer.as<op::Concat>() || !layer.expression.empty()) continue;
    for (const ValueId piece : layer.inputs) {
      const ValueId whole = layer.outputs[0];
      if (concat_of[piece] || nesting[piece] == kMaxNesting || is_rounded[piece] != is_rounded[whole])
        continue;
      concat_of[piece] = &layer;
      nesting[whole] = std::max(nesting[whole], nesting[piece] + 1);
    }
  }
  return concat_of;
}

View piece_of(const View& whole, const Layer& concat, ValueId piece, std::span<const Fact> facts) {
  const int axis = resolve_axis(concat.as<op::Concat>()->axis, whole.rank());
  int64_t start = 0;
  for (size_t i = 0; concat.inputs[i] != piece; ++i) start += facts[concat.inputs[i]].shape[axis];
  return whole.sliced(axis, start, facts[piece].shape[axis]);
}

std::vector<Tensor> input_tensors(const Layer& layer, std::span<const Fact> facts) {
  std::vector<Tensor> tensors;
  for (const ValueId value : layer.inputs) {
    if (value == kAbsent) {
      tensors.emplace_back();
    } else {
      // A tensor that is not known yet has an address all the same, since null means absent.
      const Fact& fact = facts[value];
      tensors.push_back(fact.is_constant() ? fact.value : Tensor::borrow({fact.type, fact.shape}));
    }
  }
  return tensors;
}

Lowering::Lowering(const Job& job, const kernels::Kernels& kernels, WeightCache& weights)
    : job_(job),
      kernels_(kernels),
      weights_(weights),
      facts_(job.facts.begin(), job.facts.end()),
      stands_for_(job.facts.size()),
      is_rounded_(find_rounded_values(job)),
      views_(job.facts.size()),
      concat_of_(find_concats(job, is_rounded_)) {
  std::iota(stands_for_.begin(), stands_for_.end(), 0);
}

Plan Lowering::run() && {
  std::vector<bool> computed(views_.size());
  for (size_t i = 0; i < job_.inputs.size(); ++i) {
    const Fact& known = fact(job_.inputs[i]);
    if (known.dead || known.is_constant()) continue;
    views_[job_.inputs[i]] =
        new_view(Storage::Kind::kInput, known.type, known.shape, row_major(known.shape.rank()));
    plan_.storages.back().place = i;
  }
  for (const int index : job_.layers) {
    layer_ = index;
    current_ = job_.graph.layers[index];
    current_.precision == Precision::kFp32 ? lower_layer() : lower_rounded_layer();
    for (const ValueId value : job_.graph.layers[index].outputs) {
      computed[value] = true;
      emit_outputs_of(value);
    }
  }
  layer_ = -1;
  for (const ValueId value : job_.outputs) {
    if (!computed[value] && !fact(value).dead) emit_outputs_of(value);
    computed[value] = true;
  }
  return std::move(plan_);
}

void Lowering::lower_layer() {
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
  View result;
  if (is_view || has_data(0)) {
    result = std::visit(
        [&](const auto& primitive) {
          if constexpr (requires { lower(*this, primitive); }) return lower(*this, primitive);
          return View{};
        },
        current.primitive);
  }
  if (!result) {
    const std::vector<View> all = lower_reference(*this);
    for (size_t i = 1; i < all.size(); ++i) views_[current.outputs[i]] = all[i];
    result = all[0];
  }
  views_[current.outputs[0]] = pending_.empty() ? result : lower_expression(*this, result, in_place_);
}

void Lowering::emit_outputs_of(ValueId value) {
  for (size_t index = 0; index < job_.outputs.size(); ++index) {
    if (job_.outputs[index] != value || fact(value).shape.count() == 0) continue;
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

bool Lowering::expression_keeps_shape() const {
  const Fact& output = fact(layer().outputs[0]);
  return output.type == results_[0].type && output.shape == results_[0].shape;
}

View Lowering::result(const Order& order) {
  // Nothing is rounded between the primitive and the expression.
  const ValueId output = layer().outputs[0];
  in_place_ = pending_.empty() || (expression_keeps_shape() && has_kernel(pending_) && !is_rounded_[output]);
  return in_place_ ? place(output, order) : temporary(results_[0].type, results_[0].shape, order);
}

View Lowering::place(ValueId value, const Order& order) {
  const Shape& shape = fact(value).shape;
  if (const Layer* concat = concat_of_[value]) {
    const ValueId whole = concat->outputs[0];
    if (!views_[whole]) views_[whole] = place(whole, order);
    const View piece = piece_of(views_[whole], *concat, value, facts_);
    if (piece.strides[order[shape.rank() - 1]] == 1) return piece;
  }
  const View view = temporary(fact(value).type, shape, order);
  plan_.storages[view.storage].rounded = is_rounded_[value];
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

View Lowering::copied(const View& view, const Order& order, bool rounds) {
  rounds = rounds || plan_.storages[view.storage].rounded;
  const Shape strides = dense_strides(view.shape, order);
  for (const Copy& earlier : copies_) {
    if (earlier.from.has_elements_of(view) && earlier.to.strides == strides &&
        plan_.storages[earlier.to.storage].rounded == rounds)
      return earlier.to;
  }
  const bool is_constant = plan_.storages[view.storage].kind == Storage::Kind::kConstant && !rounds;
  View copy = is_constant ? constant_view(Tensor::zeros(view.type, view.shape))
                          : temporary(view.type, view.shape, order);
  copy.strides = strides;
  plan_.storages[copy.storage].rounded = rounds;
  if (view.shape.count() == 0) return copy;
  if (is_constant) {
    run_now(copy_step(kernels_, copy, view), plan_);
  } else {
    add(copy_step(kernels_, copy, view));
  }
  copies_.push_back({view, copy});
  return copy;
}

View Lowering::contiguous(const View& view, int axis) {
  return view.is_contiguous(axis) ? view : copied(view, innermost(view.rank(), axis));
}

std::shared_ptr<const PackedWeights> Lowering::packed(ValueId weights, int64_t variant,
                                                      const std::function<PackedWeights()>& pack,
                                                      Format format) {
  const auto pack_as = [&] { return pack().converted(kernels_, format); };
  if (job_.model_constants[stands_for_[weights]])
    return weights_.get({layer_, kernels_.lanes, variant}, pack_as);
  return std::make_shared<PackedWeights>(pack_as());
}

bool Lowering::has_finite_weights() {
  const auto scan = [&] { return is_finite(*constant(input(1))); };
  return job_.model_constants[stands_for_[input(1)]] ? weights_.is_finite(layer_, scan) : scan();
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
