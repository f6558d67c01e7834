// Sequences of tensors. They are lists in the converter, and leave no trace in the graph.
#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

Operand item_of(Node& node, int index) { return {node.input(index), node.declared_type(index)}; }

/// One below 0 counts from the end. `last` is the highest that makes sense.
int64_t read_position(Node& node, int index, int64_t length, int64_t last) {
  const std::optional<std::vector<int64_t>> given = constant_integers(node.input(index));
  if (!given)
    fail(ErrorCode::kUnsupported, "its position is not known until the model runs, but must be constant");
  require(given->size() == 1 && given->front() >= -length && given->front() <= last, "the position ", *given,
          " is not in a sequence of ", length);
  return given->front() + (given->front() < 0 ? length : 0);
}

void import_concat_from_sequence(Node& node) {
  const int64_t axis = node.integer("axis");
  const bool stacks = node.flag("new_axis");
  const std::vector<Operand> items = node.sequence(0);
  require(!items.empty(), "its sequence is empty");
  std::vector<Ref> parts;
  parts.reserve(items.size());
  for (const Operand& item : items) parts.push_back(stacks ? unsqueeze(item.value, {axis}) : item.value);
  node.set_output(0, add_layer(op::Concat{.axis = axis}, parts), items[0].declared);
}

void import_sequence_at(Node& node) {
  const std::vector<Operand> items = node.sequence(0);
  const Operand& item = items[read_position(node, 1, std::ssize(items), std::ssize(items) - 1)];
  node.set_output(0, item.value, item.declared);
}

void import_sequence_construct(Node& node) {
  std::vector<Operand> items;
  items.reserve(node.input_count());
  for (int i = 0; i < node.input_count(); ++i) items.push_back(item_of(node, i));
  node.set_sequence(std::move(items));
}

void import_sequence_empty(Node& node) {
  node.element_type("dtype");
  node.set_sequence({});
}

void import_sequence_insert(Node& node) {
  std::vector<Operand> items = node.sequence(0);
  const int64_t length = std::ssize(items);
  items.insert(items.begin() + (node.optional_input(2) ? read_position(node, 2, length, length) : length),
               item_of(node, 1));
  node.set_sequence(std::move(items));
}

void import_sequence_length(Node& node) {
  node.set_output(scalar(node.builder(), DataType::kInt64, static_cast<double>(node.sequence(0).size())));
}

void import_split_to_sequence(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Ref x = node.input(0), given = node.index_input(1);
  const bool drops_axis = !node.flag("keepdims", true) && !given;
  const bool is_list = given && given.rank() > 0;
  const std::vector<int64_t> known = given ? known_integers(given) : std::vector<int64_t>{1};
  for (const int64_t size : known) require(size >= (is_list ? 0 : 1), "it has the size ", size);
  if (is_list ? given.count() == kDynamic : known.empty() || x.extent(axis) == kDynamic)
    fail(ErrorCode::kUnsupported,
         "its number of parts is not known until the model runs; --input-shape may fix it");
  const int64_t parts = is_list               ? given.count()
                        : x.extent(axis) == 0 ? 0
                                              : (x.extent(axis) - 1) / known[0] + 1;

  require_within(Limit::kNodes, parts, "it has ", parts, " parts, each with nodes of its own");
  std::vector<Operand> items;
  Ref start = node.builder().list({0});
  for (int64_t part = 0; part < parts; ++part) {
    const Ref end = start + (is_list ? entry(given, part) : node.builder().list(known));
    const Ref item = slice(x, axis, start, end);
    items.push_back({drops_axis ? squeeze(item, {axis}) : item, node.declared_type(0)});
    start = end;
  }
  const std::vector<int64_t> total = known_integers(start);
  require(!is_list || total.empty() || x.extent(axis) == kDynamic || total[0] == x.extent(axis),
          "its parts do not add up to the extent of axis ", axis, ", ", x.extent(axis));
  node.set_sequence(std::move(items));
}

constexpr Importer kSequenceImporters[] = {
    {"ConcatFromSequence", 11, "axis new_axis", import_concat_from_sequence},
    {"SequenceAt", 11, "", import_sequence_at},
    {"SequenceConstruct", 11, "", import_sequence_construct},
    {"SequenceEmpty", 11, "dtype", import_sequence_empty},
    {"SequenceInsert", 11, "", import_sequence_insert},
    {"SequenceLength", 11, "", import_sequence_length},
    {"SplitToSequence", 11, "axis keepdims", import_split_to_sequence},
};

}  // namespace

Family sequences() { return kSequenceImporters; }

}  // namespace samebit::importers
