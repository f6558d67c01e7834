#include "converter/builder/layers.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"

namespace samebit::building {

std::vector<Ref> add_layer(Primitive primitive, const std::vector<Ref>& inputs, int outputs) {
  require(!inputs.empty() && inputs.front(), "it leaves a ", name_of(primitive), " with no input");
  Layer layer{.primitive = std::move(primitive)};
  for (const Ref input : inputs) layer.inputs.push_back(input.id);
  while (!layer.inputs.empty() && layer.inputs.back() == kAbsent) layer.inputs.pop_back();
  return inputs.front().builder->add(std::move(layer), outputs);
}

Ref add_layer(Primitive primitive, const std::vector<Ref>& inputs) {
  return add_layer(std::move(primitive), inputs, 1).front();
}

Ref reshape(Ref x, const Pieces& shape) {
  return add_layer(op::Reshape{.allow_zero = true}, {x, join(*x.builder, shape)});
}

Ref flatten(Ref x, int64_t axis) {
  const Ref outer = product(extents_of(x, 0, axis));
  const Ref inner = product(extents_of(x, axis));
  // A constant shape needs no arithmetic when the model runs, and passes can see through it.
  if (!outer.constant() && constant_number(inner) > 0) return reshape(x, {-1, inner});
  if (!inner.constant() && constant_number(outer) > 0) return reshape(x, {outer, -1});
  return reshape(x, {outer, inner});
}

Ref squeeze(Ref x, const Axes& axes) { return axes.empty() ? x : add_layer(op::Squeeze{.axes = axes}, {x}); }

Ref unsqueeze(Ref x, const Axes& axes) {
  return axes.empty() ? x : add_layer(op::Unsqueeze{.axes = axes}, {x});
}

Ref transpose(Ref x, const Axes& order) {
  if (x.ranked() && order == axis_range(0, x.rank())) return x;
  return add_layer(op::Transpose{.order = order}, {x});
}

Ref expand(Ref x, const Pieces& shape) { return add_layer(op::Expand{}, {x, join(*x.builder, shape)}); }

Ref slice(Ref x, int64_t axis, const Formula& start, const Formula& end) {
  Builder& builder = *x.builder;
  return add_layer(op::Slice{}, {x, join(builder, {start}), join(builder, {end}), builder.list({axis})});
}

Ref gather(Ref x, Ref indices, int64_t axis) {
  return add_layer(op::Gather{.indexing = op::Indexing::Slices, .axis = axis}, {x, indices});
}

Ref reduce(op::ReduceKind kind, Ref x, const Axes& axes, bool keep_axes) {
  return add_layer(op::Reduce{.kind = kind, .axes = axes, .keep_axes = keep_axes}, {x});
}

Axes axis_range(int64_t first, int64_t last) {
  Axes axes;
  for (int64_t axis = first; axis < last; ++axis) {
    require(std::ssize(axes) < kMaxRank, "it names more than ", kMaxRank, " axes");
    axes.push_back(axis);
  }
  return axes;
}

int64_t axes_after(Ref x, int64_t axis) {
  if (axis < 0 && !x.ranked()) return -(axis + 1);
  return x.rank() - 1 - resolve_axis(axis, x.rank());
}

Ref append_axes(Ref x, int64_t count) { return unsqueeze(x, axis_range(-count, 0)); }

Ref join(Builder& builder, const Pieces& pieces) {
  std::vector<Ref> lists;
  for (const Formula& piece : pieces) {
    const std::optional<double> number = piece.number();
    lists.push_back(number ? append_axes(scalar(builder, DataType::kInt64, *number), 1) : Ref(piece));
  }
  if (lists.empty()) return builder.list({});
  return lists.size() == 1 ? lists.front() : add_layer(op::Concat{}, lists);
}

Ref shape_of(Ref x) { return add_layer(op::ShapeOf{}, {x}); }

Ref extents_of(Ref x, int64_t first, int64_t last) {
  return first == 0 && last == kEnd ? shape_of(x) : slice(shape_of(x), 0, first, last);
}

Ref extent_of(Ref x, int64_t axis) {
  return x.extent(axis) == kDynamic ? entry(shape_of(x), axis) : x.builder->list({x.extent(axis)});
}

Ref entry(Ref list, int64_t index) { return gather(list, list.builder->list({index}), 0); }

Ref product(Ref list) { return list.count() == 1 ? list : reduce(op::ReduceKind::Product, list, {0}, true); }

Ref count_to(Ref count) {
  Builder& builder = *count.builder;
  return add_layer(op::Range{},
                   {scalar(builder, DataType::kInt64, 0), count, scalar(builder, DataType::kInt64, 1)});
}

Ref positions(Ref x, int64_t axis) { return append_axes(count_to(extent_of(x, axis)), axes_after(x, axis)); }

std::optional<std::vector<int64_t>> constant_integers(Ref value) {
  const Tensor tensor = Ref(cast(value, DataType::kInt64)).constant();
  if (!tensor) return std::nullopt;
  return std::vector(tensor.as<int64_t>(), tensor.as<int64_t>() + tensor.count());
}

std::vector<int64_t> known_integers(Ref value) {
  const Fact fact = value.fact();
  std::vector<int64_t> elements;
  if (!fact.value || fact.type != DataType::kInt64) return elements;
  for (int64_t i = 0; i < fact.value.count(); ++i) {
    if (!fact.known || fact.known.as<bool>()[i]) elements.push_back(fact.value.as<int64_t>()[i]);
  }
  return elements;
}

}  // namespace samebit::building
