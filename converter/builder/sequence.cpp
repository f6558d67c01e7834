#include "converter/builder/sequence.hpp"

#include <array>

#include "runtime/base/failure.hpp"

namespace samebit::building {
namespace {

Ref concat_lists(const std::vector<Ref>& lists) { return add_layer(op::Concat{.axis = 0}, lists); }
Ref total_of(Ref list) { return reduce(op::ReduceKind::Sum, list, {0}, true); }

const Shape& item_shape_of(const Sequence& sequence) {
  if (!sequence.item_shape)
    fail(ErrorCode::kUnsupported, "it reads a sequence that starts empty, before anything is put in it");
  return *sequence.item_shape;
}

/// The extents of a sequence's tensor, as constants where all its tensors agree.
Pieces extents_at(const Sequence& sequence, const Formula& position) {
  const Shape& shape = item_shape_of(sequence);
  Pieces extents;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    extents.push_back(shape[axis] != kDynamic ? Formula(shape[axis])
                                              : Formula(gather(sequence.values[Sequence::kExtents],
                                                               position * shape.rank() + axis, 0)));
  }
  return extents;
}

Ref from_start(const Sequence& sequence, Ref position) {
  return select(position < 0, position + extent_of(sequence.values[Sequence::kSizes], 0), position);
}

/// A tensor [outer, total, inner] is cut along its second axis into parts of these lengths, which are laid
/// end to end. Returns where each of its runs of `inner` elements goes, as [outer, total].
Ref packed_places(Ref outer, Ref lengths) {
  const Ref ends = add_layer(op::CumSum{}, {lengths, scalar(*outer.builder, DataType::kInt64, 0)});
  const Ref place = count_to(total_of(lengths));
  const Ref part =
      reduce(op::ReduceKind::Sum, cast(ends <= append_axes(place, 1), DataType::kInt64), {1}, false);
  const Ref length = gather(lengths, part, 0), first = gather(ends, part, 0) - length;
  return first * outer + append_axes(count_to(outer), 1) * length + (place - first);
}

}  // namespace

std::vector<Ref> Operand::parts() const { return sequence ? sequence->values : std::vector{value}; }

Operand Operand::with_parts(std::span<const Ref> parts) const {
  if (!sequence) return {parts.front(), declared};
  return sequence_of({{parts.begin(), parts.end()}, sequence->is_packed, sequence->item_shape}, declared);
}

void Sequence::cover(const std::optional<Shape>& shape) {
  if (!shape) return;
  if (!item_shape) item_shape = shape;
  if (shape->rank() != item_shape->rank()) {
    fail(ErrorCode::kUnsupported, "a sequence holds tensors of rank ", item_shape->rank(), " and ",
         shape->rank(), ", but must have one rank if its length or its positions are not constant");
  }
  for (int axis = 0; axis < shape->rank(); ++axis) {
    if ((*shape)[axis] != (*item_shape)[axis]) (*item_shape)[axis] = kDynamic;
  }
}

Operand sequence_of(Sequence sequence, DataType declared) {
  return {{}, declared, std::make_shared<Sequence>(std::move(sequence))};
}

Operand packed(Builder& builder, const Operand& operand) {
  if (!operand.sequence || operand.sequence->is_packed) return operand;
  Sequence sequence{{builder.constant(Tensor::zeros(computed_type(operand.declared), {0})), builder.list({}),
                     builder.list({})},
                    true};
  for (const Ref item : operand.sequence->values) insert_packed(sequence, item);
  return sequence_of(std::move(sequence), operand.declared);
}

void insert_packed(Sequence& sequence, Ref item, Ref position) {
  const int rank = item.rank();
  sequence.cover(item.fact().shape);
  const Ref size = product(shape_of(item));
  const std::array added = {reshape(item, {size}), size, shape_of(item)};
  std::array<Ref, 3> cuts;
  if (position) {
    const Ref before = from_start(sequence, position);
    cuts = {total_of(slice(sequence.values[Sequence::kSizes], 0, 0, before)), before, before * rank};
  }
  for (size_t i = 0; i < added.size(); ++i) {
    Ref& list = sequence.values[i];
    list = position ? concat_lists({slice(list, 0, 0, cuts[i]), added[i], slice(list, 0, cuts[i], kEnd)})
                    : concat_lists({list, added[i]});
  }
}

Ref packed_item(const Sequence& sequence, Ref position) {
  const Ref sizes = sequence.values[Sequence::kSizes], index = from_start(sequence, position);
  const Ref start = total_of(slice(sizes, 0, 0, index));
  // The gather reports a position that is out of range.
  return reshape(slice(sequence.values[Sequence::kElements], 0, start, start + gather(sizes, position, 0)),
                 extents_at(sequence, index));
}

Ref concat_packed(const Sequence& sequence, int64_t axis, bool is_new_axis) {
  const Ref elements = sequence.values[Sequence::kElements];
  Builder& builder = *elements.builder;
  const Ref count = extent_of(sequence.values[Sequence::kSizes], 0);
  Pieces extents = extents_at(sequence, builder.list({0}));
  const int rank = static_cast<int>(extents.size());
  const int along = resolve_axis(axis, rank + (is_new_axis ? 1 : 0));
  if (is_new_axis) {
    extents.insert(extents.begin(), count);
    Axes order = axis_range(1, rank + 1);
    order.insert(order.begin() + along, 0);
    return transpose(reshape(elements, extents), order);
  }

  const Ref lengths = add_layer(op::Slice{}, {sequence.values[Sequence::kExtents], builder.list({along}),
                                              builder.list({kEnd}), builder.list({0}), builder.list({rank})});
  extents[along] = total_of(lengths);
  if (along == 0) return reshape(elements, extents);
  const Ref shape = join(builder, extents), outer = product(slice(shape, 0, 0, along));
  const Ref runs = reshape(elements, {outer * extents[along], product(slice(shape, 0, along + 1, kEnd))});
  return reshape(gather(runs, packed_places(outer, lengths), 0), extents);
}

Sequence split_packed(Ref x, int64_t axis, Ref lengths, bool drops_axis) {
  const int along = resolve_axis(axis, x.rank());
  const Ref outer = product(extents_of(x, 0, along)), inner = product(extents_of(x, along + 1));
  Ref runs = reshape(x, {outer * extent_of(x, along), inner});
  if (along > 0) {
    runs = add_layer(op::Scatter{.indexing = op::Indexing::Tuples},
                     {runs, reshape(packed_places(outer, lengths), {extent_of(runs, 0), 1}), runs});
  }

  Shape shape;
  const Ref column = append_axes(lengths, 1);
  Ref extents = select(equal(count_to(x.builder->list({x.rank()})), along), column, shape_of(x));
  if (drops_axis)
    extents =
        add_layer(op::Concat{.axis = 1}, {slice(extents, 1, 0, along), slice(extents, 1, along + 1, kEnd)});
  for (int each = 0; each < x.rank(); ++each) {
    if (each != along || !drops_axis) shape.push_back(each == along ? kDynamic : x.extent(each));
  }
  return {{reshape(runs, {product(shape_of(x))}), lengths * (outer * inner),
           reshape(extents, {product(shape_of(extents))})},
          true,
          shape};
}

}  // namespace samebit::building
