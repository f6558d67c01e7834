#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "converter/builder/layers.hpp"

namespace samebit::building {

/// The type that tensors of an ONNX type are computed in.
constexpr DataType computed_type(DataType type) {
  return type == DataType::kFloat16 ? DataType::kFloat32 : type;
}

struct Sequence;

/// An ONNX tensor or sequence. Where its type is float16, the value that holds it is float32.
struct Operand {
  Ref value;
  DataType declared = DataType::kFloat32;
  std::shared_ptr<const Sequence> sequence;  ///< If it is one, and then it has no value.

  /// The values that hold it: its own, or those of its sequence.
  std::vector<Ref> parts() const;
  /// The same, held by other values.
  Operand with_parts(std::span<const Ref> parts) const;
};

/// A sequence of tensors, which exists only while the graph is built. While its length is known, it is a list
/// of values. Otherwise it is *packed* into three lists: its tensors' elements, their sizes, and their
/// extents.
struct Sequence {
  static constexpr size_t kElements = 0, kSizes = 1, kExtents = 2;

  std::vector<Ref> values;
  bool is_packed = false;
  /// Once it is packed: the shape that all its tensors have. It is absent before it has had any.
  std::optional<Shape> item_shape;

  /// Makes `item_shape` hold of another tensor too.
  void cover(const std::optional<Shape>& shape);
};

Operand sequence_of(Sequence sequence, DataType declared);

/// A tensor, or a sequence that is packed already, stays as it is.
Operand packed(Builder& builder, const Operand& operand);

/// Puts a tensor in a packed sequence, before a position or else at the end.
void insert_packed(Sequence& sequence, Ref item, Ref position = {});

/// The tensor at a position, which is a list of one and may count from the end.
Ref packed_item(const Sequence& sequence, Ref position);

/// These two join a packed sequence along an axis, and cut a tensor into one by a list of lengths.
Ref concat_packed(const Sequence& sequence, int64_t axis, bool is_new_axis);
Sequence split_packed(Ref x, int64_t axis, Ref lengths, bool drops_axis);

}  // namespace samebit::building
