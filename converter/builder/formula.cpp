#include "converter/builder/formula.hpp"

#include <algorithm>
#include <bit>

#include "kernels/half.hpp"
#include "runtime/base/failure.hpp"

namespace samebit::building {
namespace {

/// A number as an element of `type`. Integers saturate.
uint64_t bits_of(double number, DataType type) {
  if (type == DataType::kFloat64) return std::bit_cast<uint64_t>(number);
  if (type == DataType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  if (type == DataType::kFloat16) return static_cast<uint16_t>(to_half(number));
  if (type == DataType::kBool) return number != 0;
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * size_of(type));
  const uint64_t highest = is_signed(type) ? mask >> 1 : mask;
  if (number >= static_cast<double>(highest)) return highest;
  if (number >= 0) return static_cast<uint64_t>(number);
  if (!is_signed(type)) return 0;
  if (number > -static_cast<double>(highest + 1))
    return static_cast<uint64_t>(static_cast<int64_t>(number)) & mask;
  return highest + 1;
}

}  // namespace

struct Formula::Term {
  Opcode opcode = Opcode::kInput;
  std::optional<DataType> type;  ///< Absent for a number that has not been combined yet.
  Ref value;
  double number = 0;
  std::vector<Formula> arguments;
};

class Formula::Compiler {
 public:
  Ref compile(const Term& root) {
    collect(root);
    if (tensors_.empty()) fail(ErrorCode::kInternal, "a formula reads no tensor");
    Builder& builder = *tensors_.front().builder;
    drop_inlined();
    // The passes look for an activation in the layer's input, and for constants among its operands.
    std::stable_partition(tensors_.begin(), tensors_.end(),
                          [&](Ref each) { return !builder.is_static(each); });
    Layer layer{.primitive = op::Elementwise{}, .inputs = {tensors_.front().id}};
    for (size_t i = 1; i < tensors_.size(); ++i) layer.operands.push_back(tensors_[i].id);
    emit(root);
    layer.expression = std::move(expression_);
    return builder.add(std::move(layer)).front();
  }

 private:
  auto find(Ref value) const {
    return std::find_if(tensors_.begin(), tensors_.end(), [&](Ref each) { return each.id == value.id; });
  }

  void collect(const Term& term) {
    if (term.opcode == Opcode::kInput && find(term.value) == tensors_.end()) tensors_.push_back(term.value);
    for (const Formula& argument : term.arguments) collect(*argument.term_);
  }

  /// One-element constants become instructions, unless that could lower the result's rank.
  void drop_inlined() {
    const auto is_single = [](Ref each) { return each.fact().is_constant() && each.count() == 1; };
    const auto least_rank = [](Ref each) { return each.ranked() ? each.rank() : 0; };
    const Ref widest = *std::max_element(tensors_.begin(), tensors_.end(), [&](Ref a, Ref b) {
      return std::pair(least_rank(a), !is_single(a)) < std::pair(least_rank(b), !is_single(b));
    });
    std::erase_if(tensors_, [&](Ref each) { return each.id != widest.id && is_single(each); });
  }

  uint8_t emit(const Term& term) {
    Instruction instruction{.opcode = term.opcode, .type = term.type.value()};
    if (term.opcode == Opcode::kConstant) {
      instruction.bits = bits_of(term.number, instruction.type);
    } else if (term.opcode == Opcode::kInput && find(term.value) != tensors_.end()) {
      instruction.a = static_cast<uint8_t>(find(term.value) - tensors_.begin());
    } else if (term.opcode == Opcode::kInput) {
      instruction.opcode = Opcode::kConstant;
      std::memcpy(&instruction.bits, term.value.constant().data, size_of(instruction.type));
    }
    const std::array slots = {&instruction.a, &instruction.b, &instruction.c};
    for (size_t i = 0; i < term.arguments.size(); ++i) *slots.at(i) = emit(*term.arguments[i].term_);

    const auto index = std::find(expression_.begin(), expression_.end(), instruction) - expression_.begin();
    if (index == std::ssize(expression_)) expression_.push_back(instruction);
    return static_cast<uint8_t>(index);
  }

  std::vector<Ref> tensors_;
  Expression expression_;
};

Formula::Formula(Ref value) : term_(std::make_shared<Term>(Term{.type = value.type(), .value = value})) {}

Formula::Formula(double number, std::optional<DataType> type)
    : term_(std::make_shared<Term>(Term{.opcode = Opcode::kConstant, .type = type, .number = number})) {}

Formula::Formula(Opcode opcode, std::vector<Formula> arguments, std::optional<DataType> result) {
  const std::span<Formula> alike = std::span(arguments).subspan(opcode == Opcode::kSelect ? 1 : 0);
  std::optional<DataType> shared;
  for (const Formula& argument : alike) {
    const std::optional<DataType> own = argument.term_->type;
    if (shared && own)
      require(shared == own, "its inputs have the types ", *shared, " and ", *own, ", but must agree");
    if (own) shared = own;
  }
  for (Formula& argument : alike) {
    if (!argument.term_->type) argument = Formula(argument.term_->number, shared);
  }
  if (!result) result = is_comparison(opcode) ? DataType::kBool : shared;
  term_ = std::make_shared<Term>(Term{.opcode = opcode, .type = result, .arguments = std::move(arguments)});
}

Formula::operator Ref() const {
  return term_->opcode == Opcode::kInput ? term_->value : Compiler().compile(*term_);
}

DataType Formula::type() const { return term_->type.value(); }

std::optional<double> Formula::number() const {
  return term_->opcode == Opcode::kConstant ? std::optional(term_->number) : std::nullopt;
}

Ref scalar(Builder& builder, DataType type, double number) {
  const Tensor tensor = Tensor::zeros(type, {});
  const uint64_t bits = bits_of(number, type);
  std::memcpy(tensor.data, &bits, size_of(type));
  return builder.constant(tensor);
}

std::optional<double> constant_number(Ref value) {
  if (value.count() != 1 || !value.fact().is_constant()) return std::nullopt;
  return *Ref(cast(value, DataType::kFloat64)).constant().as<double>();
}

Formula operator+(const Formula& a, const Formula& b) { return {Opcode::kAdd, {a, b}}; }
Formula operator-(const Formula& a, const Formula& b) { return {Opcode::kSubtract, {a, b}}; }
Formula operator*(const Formula& a, const Formula& b) { return {Opcode::kMultiply, {a, b}}; }
Formula operator/(const Formula& a, const Formula& b) { return {Opcode::kDivide, {a, b}}; }
Formula operator<(const Formula& a, const Formula& b) { return {Opcode::kLess, {a, b}}; }
Formula operator<=(const Formula& a, const Formula& b) { return {Opcode::kLessEqual, {a, b}}; }
Formula equal(const Formula& a, const Formula& b) { return {Opcode::kEqual, {a, b}}; }
Formula maximum(const Formula& a, const Formula& b) { return {Opcode::kMax, {a, b}}; }
Formula fma(const Formula& a, const Formula& b, const Formula& c) { return {Opcode::kFma, {a, b, c}}; }
Formula clamp(const Formula& x, const Formula& low, const Formula& high) {
  return {Opcode::kClamp, {x, low, high}};
}
Formula select(const Formula& condition, const Formula& a, const Formula& b) {
  return {Opcode::kSelect, {condition, a, b}};
}
Formula unary(Opcode opcode, const Formula& x) { return {opcode, std::vector{x}}; }
Formula abs(const Formula& x) { return unary(Opcode::kAbs, x); }
Formula sqrt(const Formula& x) { return unary(Opcode::kSqrt, x); }

Formula power(const Formula& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 4) return power(x * x, 2);
  if (is_float(x.type())) {
    if (exponent == 0.5) return sqrt(x);
    if (exponent == -0.5 || exponent == -1 || exponent == -2) return 1 / power(x, -exponent);
  }
  return {Opcode::kPow, {x, exponent}};
}

Formula cast(const Formula& x, DataType type) {
  return x.type() == type ? x : Formula(Opcode::kCast, std::vector{x}, type);
}

Formula as_float(const Formula& x) { return is_float(x.type()) ? x : cast(x, DataType::kFloat64); }

}  // namespace samebit::building
