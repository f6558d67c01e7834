#include "runtime/session/segments.hpp"

#include <algorithm>
#include <map>

#include "runtime/primitives/infer.hpp"

namespace samebit {
namespace {

class Splitter {
 public:
  Splitter(const Graph& graph, std::span<const Tensor> constants)
      : graph_(graph), constants_(constants), values_(graph.values.size()) {}

  std::vector<Segment> run() && {
    start_segment();
    for (int index = 0; index < std::ssize(graph_.layers); ++index) {
      if (!constants_[graph_.layers[index].outputs[0]]) add_layer(index);
    }
    if (segments_.back().unplanned) start_segment();
    for (const GraphOutput& output : graph_.outputs) {
      read(output.value);
      segments_.back().outputs.push_back(output.value);
    }
    return std::move(segments_);
  }

 private:
  struct State {
    int segment = -1;  ///< That computes it; -1 for an input of the graph.
    const Layer* producer = nullptr;
    bool from_shapes = false;  ///< Follows from shapes and constants alone, so planning can compute it.
    bool handed_on = false;
    int known_in = -1;  ///< The latest segment whose planning was given all that it needs for this value.
  };

  int current() const { return static_cast<int>(segments_.size()) - 1; }

  void start_segment() {
    if (!segments_.empty() && segments_.back().layers.empty()) return;
    segments_.emplace_back();
    input_index_.clear();
  }

  void add_layer(int index) {
    const Layer& layer = graph_.layers[index];
    const bool unplanned = finds_own_size(layer.primitive);
    const std::vector<ValueId> deciding = unplanned ? std::vector<ValueId>{} : shape_deciding_inputs(layer);
    const auto is_late = [&](ValueId value) {
      return !is_plannable(value) && values_[value].segment == current();
    };
    if (unplanned || segments_.back().unplanned || std::any_of(deciding.begin(), deciding.end(), is_late))
      start_segment();
    segments_.back().unplanned = unplanned;
    segments_.back().layers.push_back(index);

    const std::vector<ValueId> reads = layer.reads();
    for (const ValueId value : reads) read(value);
    for (const ValueId value : deciding) make_known(value);
    const std::vector<ValueId> sources = layer.as<op::ShapeOf>() ? layer.operands : reads;
    const bool from_shapes = !unplanned && std::all_of(sources.begin(), sources.end(),
                                                       [&](ValueId value) { return is_plannable(value); });
    for (const ValueId value : layer.outputs) values_[value] = {current(), &layer, from_shapes};
  }

  bool is_plannable(ValueId value) const { return constants_[value] || values_[value].from_shapes; }

  /// Makes a value from outside the current segment one of its inputs.
  void read(ValueId value) {
    State& state = values_[value];
    if (constants_[value] || state.segment == current()) return;
    Segment& segment = segments_.back();
    if (!input_index_.emplace(value, segment.inputs.size()).second) return;
    segment.inputs.push_back(value);
    segment.decides_shapes.push_back(false);
    if (state.segment >= 0 && !std::exchange(state.handed_on, true))
      segments_[state.segment].outputs.push_back(value);
  }

  /// Marks the inputs of the current segment that planning needs in order to know the value.
  void make_known(ValueId wanted) {
    for (std::vector<ValueId> stack{wanted}; !stack.empty();) {
      const ValueId value = stack.back();
      stack.pop_back();
      State& state = values_[value];
      if (constants_[value] || std::exchange(state.known_in, current()) == current()) continue;
      if (state.segment != current()) {
        segments_.back().decides_shapes[input_index_.at(value)] = true;
      } else {
        const Layer& layer = *state.producer;
        for (const ValueId source : layer.as<op::ShapeOf>() ? layer.operands : layer.reads())
          stack.push_back(source);
      }
    }
  }

  const Graph& graph_;
  std::span<const Tensor> constants_;
  std::vector<State> values_;
  std::vector<Segment> segments_;
  std::map<ValueId, size_t> input_index_;
};

}  // namespace

std::vector<Segment> split_into_segments(const Graph& graph, std::span<const Tensor> constants) {
  return Splitter(graph, constants).run();
}

}  // namespace samebit
