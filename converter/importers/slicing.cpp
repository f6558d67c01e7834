#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// A pad that crops where it is negative. Halving rounds toward zero, which is the rule for both.
void import_center_crop_pad(Node& node) {
  Builder& builder = node.builder();
  const Ref x = node.input(0);
  const Ref axes = builder.list(node.has("axes") ? node.integers("axes") : axis_range(0, x.rank()));
  const Ref growth = node.index_input(1) - gather(shape_of(x), axes, 0);
  node.set_output(add_layer(op::Pad{}, {x, join(builder, {growth / 2, growth - growth / 2}), {}, axes}));
}

void import_concat(Node& node) {
  node.set_output(add_layer(op::Concat{.axis = node.integer("axis")}, node.inputs()));
}

void import_pad(Node& node) {
  const auto mode = node.choice<op::PadMode>("mode", {{"constant", op::PadMode::Constant},
                                                      {"reflect", op::PadMode::Reflect},
                                                      {"edge", op::PadMode::Edge},
                                                      {"wrap", op::PadMode::Wrap}});
  const Ref x = node.input(0);
  Ref value =
      node.has("value") ? scalar(node.builder(), x.type(), node.number("value")) : node.optional_input(2);
  if (value && (mode != op::PadMode::Constant || value.count() == 0)) value = {};
  node.set_output(
      add_layer(op::Pad{.mode = mode}, {x, node.list_argument("pads", 1), value, node.index_input(3)}));
}

void import_slice(Node& node) {
  node.set_output(
      add_layer(op::Slice{}, {node.input(0), node.list_argument("starts", 1), node.list_argument("ends", 2),
                              node.list_argument("axes", 3), node.index_input(4)}));
}

void import_split(Node& node) {
  const Ref x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const int parts = node.output_count();
  require(node.integer("num_outputs", parts) == parts, "num_outputs is not its number of outputs, ", parts);
  Ref sizes = node.list_argument("split", 1);
  const bool is_even = !sizes || sizes.count() == 0;
  // Since opset 18 the last of even parts may be smaller, and its slice is cut short.
  if (is_even) sizes = expand((extent_of(x, axis) + (parts - 1)) / parts, {parts});
  require(sizes.count() == parts || sizes.count() == kDynamic, "it has ", sizes.count(), " sizes for ", parts,
          " outputs");
  for (const int64_t size : known_integers(sizes)) require(size >= 0, "it has the size ", size);

  Ref start = node.builder().list({0});
  for (int part = 0; part < parts; ++part) {
    const Ref end = start + entry(sizes, part);
    if (node.wants(part)) node.set_output(part, slice(x, axis, start, end));
    start = end;
  }
  const std::vector<int64_t> total = known_integers(start);
  if (total.empty() || x.extent(axis) == kDynamic || (is_even && node.opset() >= 18)) return;
  require(total.front() == x.extent(axis), "its parts add up to ", total.front(), ", but axis ", axis,
          " has the extent ", x.extent(axis));
}

void import_trilu(Node& node) {
  const Ref x = node.input(0);
  const Ref k = node.index_input(1);
  const Formula diagonal = positions(x, -1) - positions(x, -2);
  const Formula limit = k ? Formula(k) : Formula(0);
  node.set_output(select(node.flag("upper", true) ? limit <= diagonal : diagonal <= limit, x, 0));
}

constexpr Importer kSlicingImporters[] = {
    {"CenterCropPad", 18, "axes", import_center_crop_pad},
    {"Concat", 4, "axis", import_concat},
    {"Pad", 2, "mode pads value", import_pad},
    {"Slice", 1, "axes ends starts", import_slice},
    {"Split", 2, "axis num_outputs split", import_split},
    {"Trilu", 14, "upper", import_trilu},
};

}  // namespace

Family slicing() { return kSlicingImporters; }

}  // namespace samebit::importers
