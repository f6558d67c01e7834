#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// The elements of the data that indices name, in the order in which a gather gives them.
struct Places {
  Shape shape;
  std::vector<int64_t> offsets;
  std::vector<bool> uncertain;  ///< Whether rounding could have given another index.

  void add_run(int64_t first, int64_t length, bool is_uncertain) {
    for (int64_t i = 0; i < length; ++i) offsets.push_back(first + i);
    uncertain.resize(offsets.size(), is_uncertain);
  }
  void add_axes(const Shape& extents) {
    for (const int64_t extent : extents) shape.push_back(extent);
  }
};

int64_t position(Number index, int64_t extent) {
  const auto length = static_cast<double>(extent);
  require(index.value >= -length && index.value < length, "an index is out of range");
  return static_cast<int64_t>(index.value < 0 ? index.value + length : index.value);
}

Places slices(const Call& call) {
  const Shape& data = call[0].shape;
  const int axis = call.axis(0);
  const Shape inner = data.part(axis + 1, data.rank());
  Places places{data.part(0, axis)};
  for (int64_t outer = 0; outer < places.shape.count(); ++outer) {
    for (const Number& index : call[1].numbers) {
      places.add_run((outer * data[axis] + position(index, data[axis])) * inner.count(), inner.count(),
                     index.slack > 0);
    }
  }
  places.add_axes(call[1].shape);
  places.add_axes(inner);
  return places;
}

Places elements(const Call& call) {
  const Shape& data = call[0].shape;
  const Shape strides = data.strides();
  const int axis = call.axis(0);
  require(call[1].rank() == data.rank(), "the indices and the data differ in rank");
  Places places{call[1].shape};
  Shape at = Shape::filled(data.rank(), 0);
  for (const Number& index : call[1].numbers) {
    int64_t offset = 0;
    for (int i = 0; i < data.rank(); ++i)
      offset += (i == axis ? position(index, data[i]) : at[i]) * strides[i];
    places.add_run(offset, 1, index.slack > 0);
    next_index(at, places.shape);
  }
  return places;
}

Places tuples(const Call& call) {
  const Shape& data = call[0].shape;
  const Array& indices = call[1];
  const int batch_axes = static_cast<int>(call.integer("batch_dims", 0));
  require(batch_axes >= 0 && indices.rank() > batch_axes, "the indices have too few axes");
  const int64_t length = indices.shape[indices.rank() - 1];
  require(batch_axes + length <= data.rank(), "the indices are too long");
  const Shape inner = data.part(batch_axes + static_cast<int>(length), data.rank());
  Places places{indices.shape.part(0, indices.rank() - 1)};
  const int64_t per_batch = places.shape.part(batch_axes, places.shape.rank()).count();
  for (int64_t tuple = 0; tuple < places.shape.count(); ++tuple) {
    int64_t offset = tuple / per_batch;
    bool uncertain = false;
    for (int64_t i = 0; i < length; ++i) {
      const Number& index = indices[tuple * length + i];
      offset = offset * data[batch_axes + i] + position(index, data[batch_axes + i]);
      uncertain = uncertain || index.slack > 0;
    }
    places.add_run(offset * inner.count(), inner.count(), uncertain);
  }
  places.add_axes(inner);
  return places;
}

Arrays gather(const Call& call, const Places& places) {
  Array y(call[0].type, places.shape);
  for (int64_t i = 0; i < y.count(); ++i) {
    y[i] = call[0].numbers.at(places.offsets[i]);
    if (places.uncertain[i]) y[i].slack = kInfinity;
  }
  return only(std::move(y));
}

/// What an element and an update to it become.
Number reduce_update(const std::string& reduction, const Rounding& rounding, Number element, Number update) {
  if (reduction == "add" || reduction == "mean") return rounding.add(element, update);
  if (reduction == "mul") return rounding.multiply(element, update);
  if (reduction == "max") return larger(element, update);
  require(reduction == "min", "the reduction ", reduction, " is not covered");
  return smaller(element, update);
}

Arrays scatter(const Call& call, Array y, const Places& places, const Array& updates) {
  std::string reduction = call.word("reduction", "none");
  if (y.type == DataType::kBool && reduction == "add") reduction = "max";
  const bool replaces = reduction == "none";
  const Rounding rounding = call.rounding_for(y.type);
  std::vector<int> writes(y.count());
  for (size_t i = 0; i < places.offsets.size(); ++i) {
    Number& element = y.numbers.at(places.offsets[i]);
    const Number update = updates.numbers.at(i);
    const bool is_first = writes[places.offsets[i]]++ == 0;
    if (!replaces) {
      element = reduce_update(reduction, rounding, element, update);
    } else {
      // The specification does not say which of two updates to one element wins.
      element = !is_first && call.rounding.is_lenient ? either(update, element) : update;
    }
  }
  const bool averages = reduction == "mean";
  for (int64_t i = 0; averages && i < y.count(); ++i) {
    if (writes[i] == 0) continue;
    y[i] = rounding.divide(y[i], {writes[i] + 1.0});
    if (!is_float(y.type)) y[i] = through(y[i], [](double x) { return std::floor(x); });
  }
  if (std::find(places.uncertain.begin(), places.uncertain.end(), true) != places.uncertain.end()) {
    for (Number& x : y.numbers) x.slack = kInfinity;
  }
  return only(std::move(y));
}

Arrays max_unpool(const Call& call) {
  Shape shape = call.optional(2) ? Shape(call[2].integers()) : call[0].shape;
  const int axes = call.optional(2) ? 0 : std::max(0, shape.rank() - 2);
  for (int axis = 0; axis < axes; ++axis) {
    const Shape pads = call.per_axis("pads", 2 * axes, 0);
    shape[axis + 2] = (shape[axis + 2] - 1) * call.per_axis("strides", axes, 1)[axis] +
                      call.per_axis("kernel_shape", axes, 1)[axis] - pads[axis] - pads[axes + axis];
  }
  Places places;
  for (const Number& index : call[1].numbers)
    places.add_run(position(index, shape.count()), 1, index.slack > 0);
  return scatter(call, Array(call[0].type, shape), places, call[0]);
}

}  // namespace

void add_indexing(Operators& operators) {
  operators["Gather"] = [](const Call& call) { return gather(call, slices(call)); };
  operators["GatherElements"] = [](const Call& call) { return gather(call, elements(call)); };
  operators["GatherND"] = [](const Call& call) { return gather(call, tuples(call)); };
  operators["Scatter"] = operators["ScatterElements"] = [](const Call& call) {
    return scatter(call, call[0], elements(call), call[2]);
  };
  operators["ScatterND"] = [](const Call& call) { return scatter(call, call[0], tuples(call), call[2]); };
  operators["MaxUnpool"] = max_unpool;
}

}  // namespace samebit::float64
