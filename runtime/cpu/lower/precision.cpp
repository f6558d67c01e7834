// Where a layer's roundings go. A storage rounds whatever is written to it, or nothing; so a
// reduced-precision layer reads and writes storages that round, and a copy joins the two kinds.

#include "runtime/cpu/lowering.hpp"

namespace samebit::cpu {
namespace {

/// A float32 or float16 constant, rounded to fp16 in a float32 tensor.
Tensor halves_as_floats(const kernels::Kernels& kernels, const Tensor& tensor) {
  const Tensor wide = Tensor::zeros(DataType::kFloat32, tensor.shape);
  const Format stored = tensor.type == DataType::kFloat16 ? Format::kHalf : Format::kFloat;
  kernels.convert({wide.data, 0, 1, Format::kRounded}, {tensor.data, 0, 1, stored}, 1, wide.count());
  return wide;
}

}  // namespace

const kernels::Kernels& Lowering::product_kernels() const {
  return half_block(layer()) > 0 ? *kernels_.half_math : kernels_;
}

const kernels::Kernels& Lowering::moving_kernels() const {
  const bool fits = computes_in_halves(layer().precision) && fact(input(0)).type == DataType::kFloat32;
  return fits && kernels_.half_math->format == Format::kHalf ? *kernels_.half_math : kernels_;
}

Format Lowering::weight_format() const {
  switch (storage_type(layer().precision)) {
    case StorageType::kFloat32: return Format::kFloat;
    case StorageType::kFloat16: return Format::kHalf;
  }
  __builtin_unreachable();
}

View Lowering::as_result(const View& view) {
  if (pending_.empty()) plan_.storages[view.storage].rounds_to = storage_types_[layer().outputs[0]];
  return view;
}

ValueId Lowering::add_stand_in(ValueId value, Fact fact) {
  facts_.push_back(std::move(fact));
  views_.emplace_back();
  stands_for_.push_back(value);
  return static_cast<ValueId>(facts_.size() - 1);
}

ValueId Lowering::rounded_read(ValueId value, size_t index) {
  if (value == kAbsent || fact(value).dead) return value;
  const Fact& known = fact(value);
  const StorageType type = storage_type_of_read(layer(), index, known.type);
  switch (type) {
    case StorageType::kFloat32: return value;
    case StorageType::kFloat16:
      if (known.is_constant()) return add_stand_in(value, Fact::of(halves_as_floats(kernels_, known.value)));
  }
  // A plain Concat rounds its pieces as it copies them.
  const bool copies = layer().as<op::Concat>() && layer().expression.empty();
  if (known.shape.count() == 0 || copies) return value;

  // A copy also serves as the change of layout that a window would need next.
  const View from = view(value);
  const bool has_window = index == 0 && is_one_of<op::Conv, op::ConvTranspose, op::Pool>(layer().primitive);
  const ValueId stand_in = add_stand_in(value, known);
  views_[stand_in] = rounded(from, type, has_window ? innermost(from.rank(), 1) : from.order());
  return stand_in;
}

void Lowering::lower_layer() {
  if constexpr (!kHasHalves) return lower_operations();
  const size_t first_stand_in = facts_.size();
  size_t index = 0;
  for (auto* list : {&current_.inputs, &current_.operands}) {
    for (ValueId& value : *list) value = rounded_read(value, index++);
  }
  lower_operations();
  facts_.resize(first_stand_in);
  views_.resize(first_stand_in);
  stands_for_.resize(first_stand_in);

  // Any rounding that only the readers want can wait for them.
  const ValueId output = current_.outputs[0];
  const StorageType wanted = widest(storage_types_[output], storage_type(current_.precision));
  if (const View from = views_[output]; from.shape.count() > 0 && !fits_in(storage_type_of(from), wanted)) {
    views_[output] = place(output, from.order());
    add(copy_step(kernels_, views_[output], from));
  }
  for (const ValueId value : current_.outputs) emit_outputs_of(value);
}

}  // namespace samebit::cpu
