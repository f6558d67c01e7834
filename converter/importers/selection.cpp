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
  const std::vector<Ref> results = add_layer(top, {node.input(0), k}, 2);
  node.set_output(0, results[0]);
  node.set_output(1, results[1]);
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
};

}  // namespace

Family selection() { return kSelectionImporters; }

}  // namespace samebit::importers
