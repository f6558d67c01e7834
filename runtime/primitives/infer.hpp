#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.hpp"

/// Inference evaluates small layers, so callers hold the default floating-point mode.
namespace samebit {

/// What is known of a tensor before the graph runs. The converter knows less than a session does, since
/// input extents may be dynamic; both use the same shape rules.
struct Fact {
  DataType type = DataType::kFloat32;
  bool ranked = true;  ///< If false, `shape` means nothing.
  Shape shape;         ///< Extents may be kDynamic.
  bool dead = false;   ///< Certainly on the side of a Switch that is not taken. Nothing else holds then.
  /// The elements, where they are known. If `known` (bool, same shape) is set too, only those that it
  /// marks are: so the channel count survives shape arithmetic on a tensor of dynamic height.
  Tensor value;
  Tensor known;
  /// How deep it lies in undecided branches. Above 0 it may turn out dead, and so it is no constant
  /// even if its elements are known.
  int open_switches = 0;

  static Fact of(const Tensor& tensor) { return {tensor.type, true, tensor.shape, false, tensor, {}}; }
  static Fact of(DataType type, const Shape& shape) { return {type, true, shape, false, {}, {}}; }
  bool is_fixed() const { return ranked && shape.is_fixed(); }
  bool is_constant() const { return value && !known && open_switches == 0; }
};

/// Layers are evaluated during inference if they give at most this many elements: enough for all shape
/// arithmetic, and too few to cost time.
inline constexpr int64_t kMaxInferredElements = 64;

/// Checks `layer` against the facts of what it reads, and sets the facts of its outputs. `facts` is
/// indexed by ValueId. Trusts no attribute, index or count in the layer, and fails with the layer's
/// label in the message. Once this has passed on fixed shapes, no reference can leave its buffers.
void infer_layer(const Layer& layer, std::span<Fact> facts);

/// The facts of the primitive's own results, before the layer's expression. Sets no values.
std::vector<Fact> infer_primitive(const Layer& layer, std::span<const Fact> facts);

/// Checks the whole graph (every id in range, each value written once and before it is read), and returns
/// the facts of all its values. `inputs` is in the order of Graph::inputs; if empty, the declared ones.
std::vector<Fact> infer_graph(const Graph& graph, std::span<const Fact> inputs = {});

/// Whether the shapes of its results are known only once it has run.
inline bool finds_own_size(const Primitive& primitive) {
  return is_one_of<op::NonZero, op::NonMaxSuppression, op::Loop>(primitive);
}

/// The inputs whose elements decide the shapes of the outputs (or, for Switch, whether they are dead).
/// With these constant and every other input fixed, `infer_layer` gives fixed outputs, unless the
/// primitive finds its own size.
std::vector<ValueId> shape_deciding_inputs(const Layer& layer);

/// Floating-point operations, with a multiply-add as two; kDynamic unless the shapes are fixed.
int64_t count_flops(const Layer& layer, std::span<const Fact> facts);

}  // namespace samebit
