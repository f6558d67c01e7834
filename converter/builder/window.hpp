#pragma once

#include <algorithm>

#include "converter/builder/node.hpp"

/// The attributes that convolutions and pools share.
namespace samebit::building {

/// A list with `size` entries, which are all `otherwise` if the attribute is missing or empty.
inline std::vector<int64_t> window_list(Node& node, std::string_view name, size_t size, int64_t otherwise) {
  std::vector<int64_t> list = node.integers(name, {});
  if (list.empty()) list.assign(size, otherwise);
  require(list.size() == size, name, " has ", list.size(), " entries, but needs ", size);
  return list;
}

/// Nothing for NOTSET. VALID is explicit padding by zero.
inline std::optional<op::Padding> read_auto_pad(Node& node) {
  return node.choice<std::optional<op::Padding>>("auto_pad", {{"NOTSET", std::nullopt},
                                                              {"SAME_UPPER", op::Padding::SameUpper},
                                                              {"SAME_LOWER", op::Padding::SameLower},
                                                              {"VALID", op::Padding::Explicit}});
}

/// Sets the strides, dilations and pads of a primitive that has `rank` spatial axes.
template <class Op>
void read_window(Node& node, size_t rank, std::optional<op::Padding> auto_pad, Op& window) {
  window.strides = window_list(node, "strides", rank, 1);
  window.dilations = window_list(node, "dilations", rank, 1);
  window.pads = window_list(node, "pads", 2 * rank, 0);
  if constexpr (requires { window.padding; }) window.padding = auto_pad.value_or(op::Padding::Explicit);
  if (auto_pad && std::any_of(window.pads.begin(), window.pads.end(), [](int64_t pad) { return pad != 0; })) {
    node.warn("it has both auto_pad and pads, which ONNX forbids; auto_pad is used");
    window.pads.assign(2 * rank, 0);
  }
}

}  // namespace samebit::building
