#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

template <op::Indexing kIndexing>
void import_gather(Node& node) {
  const int64_t axis = node.integer(kIndexing == op::Indexing::Tuples ? "batch_dims" : "axis", 0);
  node.set_output(add_layer(op::Gather{.indexing = kIndexing, .axis = axis}, {node.input(0), node.input(1)}));
}

/// The mean of each element and the updates to it. Integers are summed wide, and rounded down.
Ref scatter_mean(const op::Scatter& add, Ref x, Ref indices, Ref updates) {
  const bool stays = is_float(x.type()) || x.type() == DataType::kUint64;
  const DataType wide = stays ? x.type() : DataType::kInt64;
  const Ref one = scalar(*x.builder, wide, 1);
  const Ref sum = add_layer(add, {cast(x, wide), indices, cast(updates, wide)});
  const Ref count = add_layer(add, {expand(one, {shape_of(x)}), indices, expand(one, {shape_of(updates)})});
  return cast((stays ? Formula(sum) : sum - Formula(Opcode::kMod, {sum, count})) / count, x.type());
}

template <op::Indexing kIndexing>
void import_scatter(Node& node) {
  const auto combine = node.choice<std::optional<op::Combine>>("reduction", {{"none", op::Combine::Replace},
                                                                             {"add", op::Combine::Add},
                                                                             {"mul", op::Combine::Multiply},
                                                                             {"max", op::Combine::Max},
                                                                             {"min", op::Combine::Min},
                                                                             {"mean", std::nullopt}});
  const op::Scatter scatter{
      .indexing = kIndexing, .axis = node.integer("axis", 0), .combine = combine.value_or(op::Combine::Add)};
  const Ref x = node.input(0);
  const Ref indices = node.input(1);
  const Ref updates = node.input(2);
  node.set_output(combine ? add_layer(scatter, {x, indices, updates})
                          : scatter_mean(scatter, x, indices, updates));
}

constexpr std::string_view kDuplicates =
    "Updates apply in row-major order, so the last of duplicate indices wins.";

constexpr Importer kIndexingImporters[] = {
    {"Gather", 1, "axis", import_gather<op::Indexing::Slices>},
    {"GatherElements", 11, "axis", import_gather<op::Indexing::Elements>},
    {"GatherND", 11, "batch_dims", import_gather<op::Indexing::Tuples>},
    {"Scatter", 9, "axis", import_scatter<op::Indexing::Elements>, kDuplicates},
    {"ScatterElements", 11, "axis reduction", import_scatter<op::Indexing::Elements>, kDuplicates},
    {"ScatterND", 11, "reduction", import_scatter<op::Indexing::Tuples>, kDuplicates},
};

}  // namespace

Family indexing() { return kIndexingImporters; }

}  // namespace samebit::importers
