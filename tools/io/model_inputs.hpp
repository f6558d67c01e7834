#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"

/// Finds, checks and describes a model's inputs, and hands tensors to a session.
namespace samebit {

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

std::optional<size_t> position_of(std::span<const TensorInfo> inputs, std::string_view name);
/// Such as `the model's inputs are "a", "b"`.
std::string list_inputs(std::span<const TensorInfo> inputs);
/// The position of the input called `name`, where an empty name means the only one. Fails with near names.
size_t find_input(std::span<const TensorInfo> inputs, const std::string& name);

/// Whether `shape` has the rank and the fixed extents of `input`.
bool fits(const Shape& shape, const TensorInfo& input);

/// The inputs, with `shapes` in the place of their own by name. Those must fit.
std::vector<TensorInfo> with_shapes(std::span<const TensorInfo> inputs,
                                    std::span<const std::pair<std::string, Shape>> shapes);

/// Such as "float32 [1, 3, ?, ?]".
std::string describe(const TensorInfo& info);

/// The views point into `tensors`.
std::vector<TensorView> views_of(const std::vector<Tensor>& tensors);
std::vector<Tensor> copies_of(std::span<const TensorView> views);

}  // namespace samebit
