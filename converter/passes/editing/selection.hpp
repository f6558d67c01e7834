#pragma once

#include <optional>
#include <vector>

#include "converter/passes/editing/editor.hpp"

/// Layers that pick elements along one axis. Each is for `Editor::add` or `Editor::rewrite`.
namespace samebit::passes {

/// The elements [start, end).
Layer slice_layer(Editor& editor, ValueId x, int axis, int64_t start, int64_t end,
                  std::vector<Origin> origins);
Layer gather_layer(Editor& editor, ValueId x, int axis, const std::vector<int64_t>& indices,
                   std::vector<Origin> origins);

/// The axis of an operand that lines up with `axis` of a result of rank `rank`, or nothing if the operand
/// is broadcast along it.
std::optional<int> varying_axis(const Fact& operand, int rank, int axis);

}  // namespace samebit::passes
