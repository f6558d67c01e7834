#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/limits.hpp"
#include "runtime/graph/graph.hpp"
#include "runtime/primitives/infer.hpp"

namespace samebit::building {

class Builder;

/// The output of a node that could not be imported.
inline constexpr ValueId kLost = -2;

/// Thrown on any use of a kLost value. The cause has been reported already, so the node is passed over.
struct LostInput : std::exception {};

/// A value of the graph that is being built, and what is known of it.
struct Ref {
  Builder* builder = nullptr;
  ValueId id = kAbsent;

  explicit operator bool() const { return id != kAbsent; }
  Fact fact() const;
  DataType type() const { return fact().type; }
  bool ranked() const { return fact().ranked; }
  /// Fails where the rank is not known until the model runs.
  int rank() const;
  /// kDynamic where it is not known, as is `count`.
  int64_t extent(int64_t axis) const;
  int64_t count() const;
  /// The elements, or null if they depend on the graph's inputs.
  Tensor constant() const;
};

/// Appends layers to a graph, inferring the facts of each and folding those that read only constants.
class Builder {
 public:
  /// With `keeps_integers`, even small weights stay bytes rather than being folded into floats.
  explicit Builder(bool keeps_integers = false) : keeps_integers_(keeps_integers) {}

  /// The ONNX node that the following layers come from.
  void set_origin(Origin origin);
  const Origin& origin() const { return origin_; }
  /// The origin of the layer that gives `value`, if one does.
  std::optional<Origin> origin_of(Ref value) const;

  Ref input(GraphInput declared);
  Ref constant(Tensor tensor);
  Ref list(const std::vector<int64_t>& elements) { return constant(Tensor::list(elements)); }
  /// Sets the layer's outputs and origin.
  std::vector<Ref> add(Layer layer, int outputs = 1);

  std::string& name(Ref value) { return values_[value.id].name; }
  const Fact& fact(ValueId id) const;
  /// Whether no input of the graph bears on the value. It may still be too big to store folded.
  bool is_static(Ref value) const { return sources_[value.id].is_static; }
  /// The elements of a static value. Null for others, and for those that are too big to compute here.
  Tensor evaluate(ValueId id);

  /// The graph, without what the outputs do not need.
  Graph finish(std::vector<GraphOutput> outputs) const;

 private:
  struct Source {
    int layer = -1;  ///< None for inputs and constants.
    bool is_static = false;
    size_t stored_bytes = 0;  ///< Of the constants that a static value is computed from.
    size_t peak_bytes = 0;    ///< Of the largest tensor on the way from those constants.
  };

  Ref new_value(Fact fact);
  void make_constant(ValueId id, Tensor tensor);
  void fold(const Layer& layer);
  std::vector<int> layers_for(const std::vector<ValueId>& wanted) const;

  bool keeps_integers_;
  std::vector<Layer> layers_;
  std::vector<int> layer_groups_;  ///< How often the origin had been set when each layer was added.
  std::vector<GraphInput> inputs_;
  Origin origin_;
  int group_ = 0;
  GraphSize size_;

  // Indexed by ValueId.
  std::vector<Value> values_;
  std::vector<Fact> facts_;
  std::vector<Source> sources_;
  std::vector<Tensor> evaluated_;
};

}  // namespace samebit::building
