// Sequences of tensors. Those of a constant length leave no trace in the graph; the rest are packed.
#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// The position in a sequence that is a plain list, if it is constant. One below 0 counts from the end, and
/// `spare` is 1 where the end itself is allowed.
std::optional<int64_t> constant_position(const Sequence& sequence, Ref position, int spare) {
  const std::optional<std::vector<int64_t>> given = constant_integers(position);
  if (sequence.is_packed || !given) return std::nullopt;
  const int64_t length = std::ssize(sequence.values);
  require(given->size() == 1 && given->front() >= -length && given->front() < length + spare, "the position ",
          *given, " is not in a sequence of ", length);
  return given->front() + (given->front() < 0 ? length : 0);
}

void import_concat_from_sequence(Node& node) {
  const int64_t axis = node.integer("axis");
  const bool stacks = node.flag("new_axis");
  const Operand given = node.sequence(0);
  if (given.sequence->is_packed)
    return node.set_output(0, concat_packed(*given.sequence, axis, stacks), given.declared);
  std::vector<Ref> parts = given.parts();
  require(!parts.empty(), "its sequence is empty");
  for (Ref& part : parts) part = stacks ? unsqueeze(part, {axis}) : part;
  node.set_output(0, add_layer(op::Concat{.axis = axis}, parts), given.declared);
}

void import_sequence_at(Node& node) {
  const Operand given = node.sequence(0);
  node.input(1);
  const Ref position = node.index_input(1);
  const std::optional<int64_t> known = constant_position(*given.sequence, position, 0);
  node.set_output(0,
                  known ? given.sequence->values[*known]
                        : packed_item(*packed(node.builder(), given).sequence, reshape(position, {1})),
                  given.declared);
}

void import_sequence_construct(Node& node) {
  const std::vector<Ref> items = node.inputs();
  node.set_operand(0, sequence_of({items}, node.declared_type(0)));
}

void import_sequence_empty(Node& node) {
  node.set_operand(0, sequence_of({}, node.element_type("dtype").value_or(DataType::kFloat32)));
}

void import_sequence_insert(Node& node) {
  const Operand given = node.sequence(0);
  const Ref item = node.input(1), position = node.index_input(2);
  Sequence sequence = *given.sequence;
  const std::optional<int64_t> known = position             ? constant_position(sequence, position, 1)
                                       : sequence.is_packed ? std::nullopt
                                                            : std::optional(std::ssize(sequence.values));
  if (known) {
    sequence.values.insert(sequence.values.begin() + *known, item);
  } else {
    sequence = *packed(node.builder(), given).sequence;
    insert_packed(sequence, item, position ? reshape(position, {1}) : position);
  }
  node.set_operand(0, sequence_of(std::move(sequence), node.declared_type(1)));
}

void import_sequence_length(Node& node) {
  const Operand given = node.sequence(0);
  const std::vector<Ref>& values = given.sequence->values;
  node.set_output(given.sequence->is_packed
                      ? squeeze(extent_of(values[Sequence::kSizes], 0), {0})
                      : scalar(node.builder(), DataType::kInt64, static_cast<double>(values.size())));
}

void import_split_to_sequence(Node& node) {
  // Beyond this, a layer for each part would cost more than packing them.
  constexpr int64_t kMostListed = 1024;
  const int64_t axis = node.integer("axis", 0);
  const Ref x = node.input(0), given = node.index_input(1);
  const bool drops_axis = !node.flag("keepdims", true) && !given;
  const bool is_list = given && given.rank() > 0;
  for (const int64_t size : given ? known_integers(given) : Axes())
    require(size >= (is_list ? 0 : 1), "it has the size ", size);

  Ref lengths = given;
  const Ref extent = extent_of(x, axis);
  if (!is_list) {
    const Ref size = given ? reshape(given, {1}) : node.builder().list({1});
    lengths = Formula(Opcode::kMin,
                      {size, extent - add_layer(op::Range{}, {node.builder().list({0}), extent, size})});
  }
  const std::vector<int64_t> total = known_integers(reduce(op::ReduceKind::Sum, lengths, {0}, true));
  require(total.empty() || x.extent(axis) == kDynamic || total[0] == x.extent(axis),
          "its parts do not add up to the extent of axis ", axis, ", ", x.extent(axis));
  if (lengths.count() == kDynamic || lengths.count() > kMostListed)
    return node.set_operand(0,
                            sequence_of(split_packed(x, axis, lengths, drops_axis), node.declared_type(0)));

  if (const Tensor known = lengths.constant()) lengths = node.builder().constant(known);
  Sequence sequence;
  Ref start = node.builder().list({0});
  for (int64_t part = 0; part < lengths.count(); ++part) {
    const Ref end = start + entry(lengths, part);
    const Ref item = slice(x, axis, start, end);
    sequence.values.push_back(drops_axis ? squeeze(item, {axis}) : item);
    start = end;
  }
  node.set_operand(0, sequence_of(std::move(sequence), node.declared_type(0)));
}

constexpr Importer kSequenceImporters[] = {
    {"ConcatFromSequence", 11, "axis new_axis", import_concat_from_sequence},
    {"SequenceAt", 11, "", import_sequence_at,
     "Where a length or a position is not constant, all of a sequence's tensors must have one rank."},
    {"SequenceConstruct", 11, "", import_sequence_construct},
    {"SequenceEmpty", 11, "dtype", import_sequence_empty},
    {"SequenceInsert", 11, "", import_sequence_insert},
    {"SequenceLength", 11, "", import_sequence_length},
    {"SplitToSequence", 11, "axis keepdims", import_split_to_sequence},
};

}  // namespace

Family sequences() { return kSequenceImporters; }

}  // namespace samebit::importers
