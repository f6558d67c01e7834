#include <algorithm>

#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// What DepthToSpace and SpaceToDepth share.
struct Blocks {
  explicit Blocks(Node& node)
      : depth_first(node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}})),
        size(node.integer("blocksize")),
        x(node.input(0)),
        batch(extent_of(x, 0)),
        channels(extent_of(x, 1)),
        height(extent_of(x, 2)),
        width(extent_of(x, 3)) {
    require(size > 0, "blocksize is ", size, ", but must be positive");
    require(!x.ranked() || x.rank() == 4, "its input has the shape ", x.fact().shape, ", but needs 4 axes");
  }

  bool depth_first;
  int64_t size;
  Ref x, batch, channels, height, width;
};

void import_depth_to_space(Node& node) {
  const auto [depth_first, size, x, batch, channels, height, width] = Blocks(node);
  const Ref depth = channels / size / size;
  const Ref moved =
      depth_first ? transpose(reshape(x, {batch, size, size, depth, height, width}), {0, 3, 4, 1, 5, 2})
                  : transpose(reshape(x, {batch, depth, size, size, height, width}), {0, 1, 4, 2, 5, 3});
  node.set_output(reshape(moved, {batch, depth, height * size, width * size}));
}

void import_space_to_depth(Node& node) {
  const auto [depth_first, size, x, batch, channels, height, width] = Blocks(node);
  const Ref rows = height / size;
  const Ref columns = width / size;
  const Ref moved = transpose(reshape(x, {batch, channels, rows, size, columns, size}),
                              depth_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4});
  node.set_output(reshape(moved, {batch, channels * size * size, rows, columns}));
}

void import_expand(Node& node) {
  const Ref shape = node.index_input(1);
  node.warn_of_minus_one(shape, "shape");
  node.set_output(expand(node.input(0), {shape}));
}

void import_flatten(Node& node) {
  const Ref x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  if (x.ranked() && axis != x.rank()) resolve_axis(axis, x.rank());
  node.set_output(flatten(x, axis));
}

void import_reshape(Node& node) {
  node.set_output(
      add_layer(op::Reshape{.allow_zero = node.flag("allowzero")}, {node.input(0), node.index_input(1)}));
}

void import_squeeze(Node& node) {
  node.set_output(add_layer(op::Squeeze{.axes = node.axes(1)}, {node.input(0)}));
}

/// Puts a new axis before each that repeats, expands along those, and merges each pair.
void import_tile(Node& node) {
  const Ref x = node.input(0);
  const Ref repeats = node.index_input(1);
  require(repeats.count() == kDynamic || repeats.count() == x.rank(), "it has ", repeats.count(),
          " repeats for an input of rank ", x.rank());
  for (const int64_t times : known_integers(repeats))
    require(times >= 0, "it repeats an axis ", times, " times");
  Axes added;
  Pieces expanded;
  Pieces merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Ref times = entry(repeats, axis);
    expanded.emplace_back(times);
    merged.push_back(extent_of(x, axis) * times);
    if (x.extent(axis) == 1 || constant_number(times) == 1) continue;
    added.push_back(std::ssize(expanded) - 1);
    expanded.emplace_back(1);
  }
  const Ref copies = expand(unsqueeze(x, added), expanded);
  node.set_output(added.empty() ? copies : reshape(copies, merged));
}

void import_transpose(Node& node) {
  const Ref x = node.input(0);
  Axes order = node.integers("perm", {});
  if (order.empty()) {
    order = axis_range(0, x.rank());
    std::reverse(order.begin(), order.end());
  }
  node.set_output(transpose(x, order));
}

void import_unsqueeze(Node& node) {
  require(node.has("axes") || node.optional_input(1), "its axes are missing");
  node.set_output(unsqueeze(node.input(0), node.axes(1)));
}

constexpr Importer kReshapingImporters[] = {
    {"DepthToSpace", 1, "blocksize mode", import_depth_to_space},
    {"Expand", 8, "", import_expand, "An extent of -1 keeps the input's, with a warning."},
    {"Flatten", 1, "axis", import_flatten},
    {"Reshape", 5, "allowzero", import_reshape},
    {"SpaceToDepth", 1, "blocksize mode", import_space_to_depth},
    {"Squeeze", 1, "axes", import_squeeze},
    {"Tile", 6, "", import_tile},
    {"Transpose", 1, "perm", import_transpose},
    {"Unsqueeze", 1, "axes", import_unsqueeze},
};

}  // namespace

Family reshaping() { return kReshapingImporters; }

}  // namespace samebit::importers
