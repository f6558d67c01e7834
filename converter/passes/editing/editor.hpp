#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "converter/options/plan.hpp"
#include "converter/passes/editing/extents.hpp"
#include "converter/passes/editing/guards.hpp"
#include "converter/passes/editing/layers.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/primitives/infer.hpp"

namespace samebit::passes {

/// What the conversion asks of the passes.
struct Constraints {
  ConverterVersion converter = ConverterVersion::kNewest;
  std::set<std::string> unscaled;  ///< The nodes whose weights must stay as they are.
  bool keeps_integers = false;     ///< As in `ConversionPlan`,
  std::set<std::string> floats;    ///< but for these nodes.
  /// No rule of a plan reaches into a loop, so its products stay direct and their weights as they are.
  bool is_loop_body = false;
};

/// A graph that is open for a pass to change. It keeps five promises so that passes need not:
///
/// - A value always holds the same numbers, rounding aside. So its facts and its ONNX name stay true, and
///   other numbers take a new value.
/// - A change that would alter a value's type or shape is a fault in the pass, and fails with kInternal.
/// - A change that would alter the runs in which a value is dead is refused.
/// - A layer that nothing reads disappears at once, so counts of readers are exact.
/// - A barrier (`Layer::is_barrier`) is neither visited nor given as a producer.
///
/// A reference to a layer lasts until the end of the visit, even if the layer is rewritten or removed
/// meanwhile. References to facts, extents and constants last until the next `add...`.
class Editor {
 public:
  explicit Editor(Graph graph, Constraints constraints = {});
  /// The graph in an order that can run, without the values that nothing uses.
  Graph finish() &&;
  bool changed() const { return changed_; }

  /// Visits the layers that may run, in order, and then those that were added meanwhile. It stops after a
  /// number in proportion to the graph, or a pass that moves layers could move each past all the others.
  void for_each_layer(const std::function<void(const Layer&)>& visit);

  std::span<const Fact> facts() const { return facts_; }
  const Fact& fact(ValueId value) const { return facts_[value]; }
  /// The shape, with a symbol for each dynamic extent.
  const Shape& extents(ValueId value) const { return extents_[value]; }
  bool same_shape(ValueId a, ValueId b) const;
  /// Null unless every element is known. `value` may be kAbsent.
  const Tensor* constant(ValueId value) const;
  /// A layer's inputs as runtime/primitives/geometry.hpp takes them: the first with only its shape. Nothing
  /// unless its rank and all the others are known.
  std::optional<std::vector<Tensor>> parameters(const Layer& layer) const;
  /// Whether it comes from constants alone, so that the runtime computes it once, at load.
  bool is_static(ValueId value) const { return uses_[value].is_static; }
  bool is_output(ValueId value) const { return !uses_[value].outputs.empty(); }
  bool may_scale_weights(const Layer& layer) const {
    return !is_loop_body() && !comes_from(layer, constraints_.unscaled);
  }
  bool is_loop_body() const { return constraints_.is_loop_body; }
  ConverterVersion converter() const { return constraints_.converter; }
  bool keeps_integers() const { return constraints_.keeps_integers; }
  bool must_be_float(const Layer& layer) const {
    return constraints_.floats.contains(layer.origins.front().node);
  }

  /// Null for a constant or an input of the graph.
  const Layer* producer(ValueId value) const;
  /// Higher for a value that is written later.
  int position(ValueId value) const { return uses_[value].producer; }
  std::vector<const Layer*> readers(ValueId value) const;
  /// Whether a single layer reads it, and it is no output of the graph.
  bool has_one_reader(ValueId value) const;

  ValueId add_constant(Tensor tensor);
  ValueId add_list(const std::vector<int64_t>& list) { return add_constant(Tensor::list(list)); }
  /// Adds a layer with one new, nameless output. If it only moves constants, the result is a constant.
  ValueId add(Layer layer);

  /// Puts `replacement` in the place of `layer`, and gives it the same outputs. Returns whether it did.
  bool rewrite(const Layer& layer, Layer replacement);
  /// Makes all that use `value` use `equal` in its place. Returns whether it did.
  bool replace(ValueId value, ValueId equal);
  /// Drops a layer's primitive, whose result is the same as `equal`. Its expression stays.
  void bypass(const Layer& layer, ValueId equal);
  /// Fails with kInternal if `made` has another type or shape than `value`, as far as they are known.
  void verify_alike(ValueId value, const Fact& made) const;

 private:
  static constexpr int kNoSlot = -1;
  struct Uses {
    int producer = kNoSlot;
    std::multimap<int, ValueId*> readers;  ///< By slot: where that layer names this value.
    std::vector<size_t> outputs;           ///< Indices into Graph::outputs.
    bool is_static = false;
  };

  ValueId add_value(Value value, Fact fact);
  void append(Layer layer);
  void occupy(int slot, Layer layer);
  std::vector<ValueId> vacate(int slot);
  void remove_if_unread(int slot);
  std::vector<int> sorted_slots() const;

  Graph graph_;                                  ///< Without its layers.
  std::vector<std::unique_ptr<Layer>> slots_;    ///< In order; null where one was removed.
  std::vector<std::unique_ptr<Layer>> retired_;  ///< Rewritten or removed during this visit.
  std::vector<Uses> uses_;
  std::vector<Fact> facts_;
  std::vector<Guard> guards_;
  Extents extents_;
  Constraints constraints_;
  GraphSize size_;
  bool changed_ = false;
};

}  // namespace samebit::passes
