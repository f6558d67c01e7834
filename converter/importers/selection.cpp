#include <algorithm>

#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

template <bool kSmallest>
void import_arg_max(Node& node) {
  const op::ArgMax search{.axis = node.integer("axis", 0),
                          .keep_axis = node.flag("keepdims", true),
                          .smallest = kSmallest,
                          .last = node.flag("select_last_index")};
  node.set_output(add_layer(search, {node.input(0)}));
}

void import_compress(Node& node) {
  const Ref x = node.has("axis") ? node.input(0) : reshape(node.input(0), {-1});
  node.set_output(
      gather(x, squeeze(add_layer(op::NonZero{}, {node.input(1)}), {0}), node.integer("axis", 0)));
}

void import_non_max_suppression(Node& node) {
  const op::NonMaxSuppression suppression{.center_boxes =
                                              node.integer_among("center_point_box", {0, 1}) == 1};
  node.set_output(add_layer(suppression, {node.input(0), node.input(1), node.index_input(2),
                                          node.optional_input(3), node.optional_input(4)}));
}

void import_non_zero(Node& node) { node.set_output(add_layer(op::NonZero{}, {node.input(0)})); }

void import_top_k(Node& node) {
  // Sorted is one of the orders that sorted=0 allows.
  node.ignore("sorted");
  const Ref k = node.has("k") ? node.builder().list({node.integer("k")}) : node.index_input(1);
  const op::TopK top{.axis = node.integer("axis", -1), .smallest = !node.flag("largest", true)};
  if (const Ref x = node.input(0);
      !top.smallest && constant_number(k) == 1 && x.type() == DataType::kFloat32) {
    // ArgMax picks the same element, and has a kernel.
    const Ref index = add_layer(op::ArgMax{.axis = top.axis, .keep_axis = true}, {x});
    node.set_output(0,
                    add_layer(op::Gather{.indexing = op::Indexing::Elements, .axis = top.axis}, {x, index}));
    return node.set_output(1, index);
  }
  const std::vector<Ref> results = add_layer(top, {node.input(0), k}, 2);
  node.set_output(0, results[0]);
  node.set_output(1, results[1]);
}

/// The positions of a list's elements in ascending order, with equals in their own order.
Ref sorting_order(Ref list) {
  return add_layer(op::TopK{.axis = 0, .smallest = true}, {list, shape_of(list)}, 2)[1];
}

/// The rows of a matrix are sorted by one column after another, from the last.
Ref order_of_rows(Ref rows, int64_t columns) {
  require_within(Limit::kNodes, columns, "its slices have ", columns,
                 " elements, each with nodes of its own");
  Ref order = count_to(extent_of(rows, 0));
  for (int64_t column = columns - 1; column >= 0; --column)
    order = gather(
        order,
        sorting_order(gather(reshape(slice(rows, 1, column, column + 1), {extent_of(rows, 0)}), order, 0)),
        0);
  return order;
}

void import_unique(Node& node) {
  Builder& builder = node.builder();
  const bool is_sorted = node.flag("sorted", true);
  const Ref x = node.has("axis") ? node.input(0) : reshape(node.input(0), {product(shape_of(node.input(0)))});
  const int64_t axis = x.rank() - 1 - axes_after(x, node.integer("axis", 0));
  Axes axes = axis_range(0, x.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Ref moved = transpose(x.type() == DataType::kBool ? Ref(cast(x, DataType::kUint8)) : x, axes);
  const Ref rows = x.rank() == 1 ? append_axes(moved, 1) : flatten(moved, 1);
  if (rows.extent(1) == kDynamic)
    fail(ErrorCode::kUnsupported, "its other axes must have fixed extents; give them with --input-shape");

  // In sorted order, equal rows form groups, each of which starts with the earliest.
  const Ref order = order_of_rows(rows, rows.extent(1)), count = extent_of(rows, 0), place = count_to(count);
  const Ref sorted = gather(rows, order, 0);
  const Ref differs =
      select(equal(sorted, gather(sorted, maximum(place - 1, 0), 0)), Formula(0, DataType::kInt64), 1);
  const Ref is_start =
      select(equal(place, 0), 1, clamp(reduce(op::ReduceKind::Sum, differs, {1}, false), 0, 1));
  const Ref starts = squeeze(add_layer(op::NonZero{}, {is_start}), {0});
  Ref first = gather(order, starts, 0);
  Ref sizes = slice(join(builder, {starts, count}), 0, 1, kEnd) - starts;
  Ref groups = gather(add_layer(op::CumSum{}, {is_start, scalar(builder, DataType::kInt64, 0)}) - 1,
                      sorting_order(order), 0);
  if (!is_sorted) {
    const Ref by_appearance = sorting_order(first);
    first = gather(first, by_appearance, 0);
    sizes = gather(sizes, by_appearance, 0);
    groups = gather(sorting_order(by_appearance), groups, 0);
  }
  node.set_output(gather(x, first, axis));
  node.set_output(1, first);
  node.set_output(2, groups);
  node.set_output(3, sizes);
}

constexpr std::string_view kTies = "The first of equals, or with `select_last_index` the last.";

constexpr Importer kSelectionImporters[] = {
    {"ArgMax", 1, "axis keepdims select_last_index", import_arg_max<false>, kTies},
    {"ArgMin", 1, "axis keepdims select_last_index", import_arg_max<true>, kTies},
    {"Compress", 9, "axis", import_compress},
    {"NonMaxSuppression", 10, "center_point_box", import_non_max_suppression},
    {"NonZero", 9, "", import_non_zero},
    {"TopK", 1, "axis k largest sorted", import_top_k,
     "Always sorted, with equals in the order of their indices."},
    {"Unique", 11, "axis sorted", import_unique, "With `axis`, the other extents must be fixed."},
};

}  // namespace

Family selection() { return kSelectionImporters; }

}  // namespace samebit::importers
