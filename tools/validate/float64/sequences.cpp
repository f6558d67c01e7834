#include <utility>

#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {
namespace {

Arrays sequence_of(Arrays items) {
  Array sequence;
  sequence.items = std::move(items);
  return only(std::move(sequence));
}

size_t position_in(const Call& call, size_t input) {
  const int64_t position = call[input].integers().at(0);
  return position < 0 ? position + call[0].items.size() : position;
}

Arrays construct(const Call& call) {
  Arrays items;
  for (size_t i = 0; i < call.inputs.size(); ++i) items.push_back(call[i]);
  return sequence_of(std::move(items));
}

Arrays insert(const Call& call) {
  Arrays items = call[0].items;
  const size_t position = call.optional(2) ? position_in(call, 2) : items.size();
  require(position <= items.size(), "the position is out of range");
  items.insert(items.begin() + static_cast<int64_t>(position), call[1]);
  return sequence_of(std::move(items));
}

Arrays split_to_sequence(const Call& call) {
  const int axis = call.axis(0);
  const int64_t extent = call[0].shape[axis];
  std::vector<int64_t> sizes = call.optional(1) ? call[1].integers() : std::vector<int64_t>{1};
  if (!call.optional(1) || call[1].rank() == 0) {
    const int64_t size = sizes.at(0);
    require(size > 0, "a part needs a size");
    sizes.assign(extent / size, size);
    if (extent % size != 0) sizes.push_back(extent % size);
  }
  const bool drops_axis = !call.optional(1) && call.integer("keepdims", 1) == 0;
  Arrays items;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    const Array item = part_of(call[0], axis, std::exchange(first, first + size), size);
    items.push_back(drops_axis ? Steps(call)("Squeeze", {item, Array::list(DataType::kInt64, {1.0 * axis})})
                               : item);
  }
  return sequence_of(std::move(items));
}

Arrays concat_from_sequence(const Call& call) {
  const Steps step(call);
  const int64_t axis = call.integer("axis", 0);
  Arrays items = call[0].items;
  for (Array& item : items) {
    if (call.integer("new_axis", 0) != 0)
      item = step("Unsqueeze", {item, Array::list(DataType::kInt64, {static_cast<double>(axis)})});
  }
  return only(step("Concat", items, {{.name = "axis", .integer = axis}}));
}

}  // namespace

void add_sequences(Operators& operators) {
  operators["ConcatFromSequence"] = concat_from_sequence;
  operators["SequenceAt"] = [](const Call& call) { return only(call[0].items.at(position_in(call, 1))); };
  operators["SequenceConstruct"] = operators["SequenceEmpty"] = construct;
  operators["SequenceInsert"] = insert;
  operators["SequenceLength"] = [](const Call& call) {
    return only(reshaped(Array::list(DataType::kInt64, {static_cast<double>(call[0].items.size())}), {}));
  };
  operators["SplitToSequence"] = split_to_sequence;
}

}  // namespace samebit::float64
