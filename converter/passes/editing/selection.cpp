#include "converter/passes/editing/selection.hpp"

namespace samebit::passes {

Layer slice_layer(Editor& editor, ValueId x, int axis, int64_t start, int64_t end,
                  std::vector<Origin> origins) {
  return {.primitive = op::Slice(),
          .inputs = {x, editor.add_list({start}), editor.add_list({end}), editor.add_list({axis})},
          .origins = std::move(origins)};
}

Layer gather_layer(Editor& editor, ValueId x, int axis, const std::vector<int64_t>& indices,
                   std::vector<Origin> origins) {
  op::Gather gather;
  gather.axis = axis;
  return {.primitive = gather, .inputs = {x, editor.add_list(indices)}, .origins = std::move(origins)};
}

std::optional<int> varying_axis(const Fact& operand, int rank, int axis) {
  const int own = axis - (rank - operand.shape.rank());
  return own >= 0 && operand.shape[own] != 1 ? std::optional(own) : std::nullopt;
}

}  // namespace samebit::passes
