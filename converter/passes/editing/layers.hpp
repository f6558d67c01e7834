#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/primitives/infer.hpp"

/// What passes ask about a single layer or shape.
namespace samebit::passes {

/// The attributes of a layer that is an `Op` and has no expression. `layer` may be null.
template <class Op>
const Op* plain(const Layer* layer) {
  return layer && layer->expression.empty() ? layer->as<Op>() : nullptr;
}

/// Whether the primitive keeps the elements in their order: Reshape, Squeeze or Unsqueeze.
bool only_reshapes(const Layer& layer);

/// Whether the layer's expression is on float32 alone, which is what the vector kernels run.
bool has_float32_expression(const Layer& layer);

/// The two halves of a layer: its primitive, and an Elementwise layer that applies its expression to `x`.
Layer without_expression(Layer layer);
Layer expression_of(const Layer& layer, ValueId x);

/// kAbsent if the layer has no such input.
ValueId optional_input(const Layer& layer, size_t index);

/// A layer names no more nodes than this. Else the lists along a chain of n merged nodes would take n * n.
inline constexpr size_t kMaxOrigins = 100;

/// Notes that `layer` now does the work of `absorbed` too.
void add_origins(Layer& layer, const Layer& absorbed);

/// Whether one of these ONNX nodes went into the layer.
bool comes_from(const Layer& layer, const std::set<std::string>& nodes);

bool has_repeats(std::vector<ValueId> values);

/// With no negative axis.
std::vector<int64_t> transpose_order(const op::Transpose& transpose);

/// The axes on which a Slice may drop or reorder elements. Nothing if the layer is no Slice, or if they
/// are not known.
std::optional<std::vector<int>> sliced_axes(const Layer& layer, std::span<const Fact> facts);

/// The first result of a primitive's reference. Absent inputs are null.
Tensor evaluate_primitive(const Primitive& primitive, std::vector<Tensor> inputs);

/// The elements of an int32 or int64 tensor.
std::vector<int64_t> integers(const Tensor& tensor);

bool all_equal(std::span<const int64_t> numbers, int64_t number);

/// `shape` after as many axes of extent 1 as make it of that rank, as broadcasting sees it.
Shape with_rank(const Shape& shape, int rank);

/// Axis i of the result is axis `order[i]` of `shape`.
Shape permuted(const Shape& shape, std::span<const int64_t> order);

/// The permutation that undoes `order`.
std::vector<int64_t> inverse(std::span<const int64_t> order);

}  // namespace samebit::passes
