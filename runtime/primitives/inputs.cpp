#include "runtime/primitives/inputs.hpp"

#include <algorithm>

#include "runtime/primitives/arithmetic.hpp"

namespace samebit {

List::List(const Fact& fact)
    : present_(true),
      size_(fact.ranked ? fact.shape.count() : kDynamic),
      value_(fact.value ? &fact.value : nullptr),
      known_(fact.known ? &fact.known : nullptr) {}

List::List(const Tensor& tensor) : present_(tensor), size_(tensor ? tensor.count() : 0), value_(&tensor) {}

bool List::knows(int64_t index) const {
  return value_ != nullptr && index < size_ && (known_ == nullptr || load_word(*known_, index) != 0);
}

bool List::knows_all() const { return size_ == 0 || (value_ != nullptr && known_ == nullptr); }

int64_t List::operator[](int64_t index) const { return load_word(*value_, index); }

float List::real(int64_t index) const { return load_as<float>(*value_, index); }

void List::require_size(int64_t size, const char* what) const {
  require(!present_ || compatible(size_, size), what, " must have ", size, " elements, not ", size_);
}

const Fact& Inputs::operator[](size_t index) const {
  require(has(index), "input ", index, " is missing");
  return *facts_[index];
}

void Inputs::expect(size_t required, size_t optional) const {
  require(size() <= required + optional, "has ", size(), " inputs, but takes at most ", required + optional);
  for (size_t index = 0; index < required; ++index) (void)(*this)[index];
}

std::optional<Shape> Inputs::shape(size_t index) const {
  const Fact& fact = (*this)[index];
  return fact.ranked ? std::optional(fact.shape) : std::nullopt;
}

Shape Inputs::shape(size_t index, int64_t rank, const char* what) const {
  const Fact& fact = (*this)[index];
  if (!fact.ranked) return Shape::filled(rank, kDynamic);
  require(fact.shape.rank() == rank, what, " must have rank ", rank, ", not shape ", fact.shape);
  return fact.shape;
}

void Inputs::require_like(size_t index, DataType type, const Shape& expected, const char* what) const {
  if (!has(index)) return;
  require_type(index, type, what);
  const Shape given = shape(index, expected.rank(), what);
  require(std::equal(given.begin(), given.end(), expected.begin(), compatible), what, " must have shape ",
          expected, ", not ", given);
}

DataType Inputs::float_type() const {
  const DataType type = ordered_type();
  require(is_float(type), "computes in float32 or float64, not in ", type);
  return type;
}

DataType Inputs::number_type() const {
  const DataType type = ordered_type();
  require(type != DataType::kBool, "computes on numbers, not on bool");
  return type;
}

DataType Inputs::ordered_type() const {
  const DataType type = (*this)[0].type;
  require(type != DataType::kFloat16, "float16 is only moved and cast; cast it to float32 to compute on it");
  return type;
}

void Inputs::require_type(size_t index, DataType type, const char* what) const {
  if (has(index))
    require(facts_[index]->type == type, what, " must be ", type, ", not ", facts_[index]->type);
}

void Inputs::require_index_type(size_t index, const char* what) const {
  if (has(index) && facts_[index]->type != DataType::kInt32) require_type(index, DataType::kInt64, what);
}

List Inputs::list(size_t index, const char* what) const {
  if (!has(index)) return {};
  const Fact& fact = *facts_[index];
  const List elements(fact);
  require(!fact.ranked || (fact.shape.rank() <= 1 && elements.size() <= int64_t{2} * kMaxRank), what,
          " must be a short list, not a tensor of shape ", fact.shape);
  return elements;
}

List Inputs::integers(size_t index, const char* what) const {
  require_index_type(index, what);
  return list(index, what);
}

List Inputs::single(size_t index, const char* what) const {
  if (!has(index)) return {};
  const List element(*facts_[index]);
  require(compatible(element.size(), 1), what, " must have one element, not shape ", facts_[index]->shape);
  return element;
}

void fail_unknown_choice(int value, const char* what) {
  fail(ErrorCode::kUnsupported, what, " ", value, " is not one that this release knows; upgrade samebit");
}

void check_declared(const GraphInput& declared, const Tensor& given) {
  const Shape expected = declared.shape.value_or(given.shape);
  if (given && given.type == declared.type &&
      std::equal(expected.begin(), expected.end(), given.shape.begin(), given.shape.end(), compatible)) {
    return;
  }
  fail(ErrorCode::kInvalidArgument, "input \"", declared.name, "\" must be ", declared.type, " ", expected,
       ", not ", given.type, " ", given.shape);
}

Shape join(const Shape& a, const Shape& b) {
  Shape both = a;
  for (const int64_t extent : b) both.push_back(extent);
  return both;
}

Shape resolve_axes(std::span<const int64_t> axes, int rank) {
  Shape resolved;
  for (const int64_t given : axes) {
    const int axis = resolve_axis(given, rank);
    require(!contains(resolved, axis), "axis ", axis, " is named twice");
    resolved.push_back(axis);
  }
  return resolved;
}

Shape resolve_axes(const List& axes, int64_t count, int rank) {
  Shape given = axes.present() ? Shape() : first_axes(count);
  for (int64_t i = 0; i < axes.size(); ++i) given.push_back(axes[i]);
  return resolve_axes(given, rank);
}

Shape first_axes(int64_t count) {
  Shape axes;
  for (int64_t axis = 0; axis < count; ++axis) axes.push_back(axis);
  return axes;
}

bool contains(const Shape& axes, int64_t axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

}  // namespace samebit
