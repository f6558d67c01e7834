#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/infer.hpp"

/// What shape rules read their inputs through, and the checks that they share. `what` names an input or
/// attribute in messages.
namespace samebit {

/// The elements of a short tensor of extents, axes or scales, as far as they are known. Never allocates.
class List {
 public:
  List() = default;
  explicit List(const Fact& fact);
  explicit List(const Tensor& tensor);

  bool present() const { return present_; }
  /// 0 if absent; kDynamic if not known.
  int64_t size() const { return size_; }
  bool knows(int64_t index) const;
  bool knows_all() const;
  int64_t operator[](int64_t index) const;
  float real(int64_t index) const;
  /// Fails if the size is known, and another.
  void require_size(int64_t size, const char* what) const;

 private:
  bool present_ = false;
  int64_t size_ = 0;
  const Tensor* value_ = nullptr;
  const Tensor* known_ = nullptr;
};

/// The facts of a layer's inputs, with null for an absent one.
class Inputs {
 public:
  explicit Inputs(std::span<const Fact* const> facts) : facts_(facts) {}

  size_t size() const { return facts_.size(); }
  bool has(size_t index) const { return index < size() && facts_[index] != nullptr; }
  /// Fails if it is absent.
  const Fact& operator[](size_t index) const;
  /// Fails unless the first `required` are present, and there are at most `optional` more.
  void expect(size_t required, size_t optional = 0) const;

  /// The shape, if the rank is known.
  std::optional<Shape> shape(size_t index) const;
  /// The shape of an input that must have this rank, which holds for an unranked one too.
  Shape shape(size_t index, int64_t rank, const char* what) const;
  /// Fails if the input is present and cannot have this type and shape.
  void require_like(size_t index, DataType type, const Shape& shape, const char* what) const;

  /// The type of the first input, which must be float32 or float64.
  DataType float_type() const;
  /// The type of the first input, which may be an integer too.
  DataType number_type() const;
  /// The type of the first input, which may be bool too.
  DataType ordered_type() const;
  void require_type(size_t index, DataType type, const char* what) const;
  /// int32 or int64.
  void require_index_type(size_t index, const char* what) const;

  /// An optional list.
  List list(size_t index, const char* what) const;
  List integers(size_t index, const char* what) const;
  /// An optional tensor of one element, of any rank.
  List single(size_t index, const char* what) const;

 private:
  std::span<const Fact* const> facts_;
};

/// Fails with kInvalidArgument unless the tensor has the input's type and shape.
void check_declared(const GraphInput& declared, const Tensor& given);

/// Whether every element is known.
inline bool has_elements(const Fact& fact) { return fact.value && !fact.known; }

/// Whether two extents can be the same.
inline bool compatible(int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; }

Shape join(const Shape& a, const Shape& b);

/// Resolves each axis, and fails on one that is named twice.
Shape resolve_axes(std::span<const int64_t> axes, int rank);
/// The axes that a fully known list names, or the first `count` where it is absent.
Shape resolve_axes(const List& axes, int64_t count, int rank);
Shape first_axes(int64_t count);
bool contains(const Shape& axes, int64_t axis);

[[noreturn]] void fail_unknown_choice(int value, const char* what);

/// A later release may have added the value.
template <class Enum>
void require_enum(Enum value, const char* what) {
  if (value > Enum::MAX) fail_unknown_choice(static_cast<int>(value), what);
}

}  // namespace samebit
