// Where a layer's roundings go. A storage rounds whatever is written to it, or nothing; so a
// reduced-precision layer reads and writes storages that round, and a copy joins the two kinds.

#include "runtime/primitives/precision.hpp"

#include "runtime/cpu/lowering.hpp"

namespace samebit::cpu {

const kernels::Kernels& Lowering::product_kernels() const {
  return half_block(layer()) > 0 ? *kernels_.half_math : kernels_;
}

Format Lowering::weight_format() const {
  switch (storage_type(layer().precision)) {
    case StorageType::kFloat32: return Format::kFloat;
    case StorageType::kFloat16: return Format::kHalf;
  }
  __builtin_unreachable();
}

View Lowering::as_result(const View& view) {
  plan_.storages[view.storage].rounded = pending_.empty() && is_rounded_[layer().outputs[0]];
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
  const Fact known = fact(value);
  if (known.type != DataType::kFloat32 && known.type != DataType::kFloat16) return value;
  if (known.is_constant()) {
    const Tensor wide = Tensor::zeros(DataType::kFloat32, known.shape);
    const Format stored = known.type == DataType::kFloat16 ? Format::kHalf : Format::kFloat;
    kernels_.convert({wide.data, 0, 1, Format::kRounded}, {known.value.data, 0, 1, stored}, 1, wide.count());
    return add_stand_in(value, Fact::of(wide));
  }
  const View from = view(value);
  // A plain Concat rounds its pieces as it copies them.
  const bool copies = layer().as<op::Concat>() && layer().expression.empty();
  if (plan_.storages[from.storage].rounded || known.shape.count() == 0 || copies) return value;

  // The copy also serves as the change of layout that a window would need next.
  const bool has_window = index == 0 && is_one_of<op::Conv, op::ConvTranspose, op::Pool>(layer().primitive);
  const View copy = copied(from, has_window ? innermost(from.rank(), 1) : from.order(), true);
  const ValueId stand_in = add_stand_in(value, known);
  views_[stand_in] = copy;
  return stand_in;
}

void Lowering::lower_rounded_layer() {
  const size_t first_stand_in = facts_.size();
  size_t index = 0;
  for (auto* list : {&current_.inputs, &current_.operands}) {
    for (ValueId& value : *list) {
      if (rounds_read(current_, index)) value = rounded_read(value, index);
      ++index;
    }
  }
  lower_layer();
  facts_.resize(first_stand_in);
  views_.resize(first_stand_in);
  stands_for_.resize(first_stand_in);

  const ValueId output = current_.outputs[0];
  const View from = views_[output];
  if (!is_rounded_[output] || plan_.storages[from.storage].rounded || from.shape.count() == 0) return;
  const View to = place(output, from.order());
  add(copy_step(kernels_, to, from));
  views_[output] = to;
}

}  // namespace samebit::cpu
