#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "samebit/frame.hpp"

/// What a graph's own file says of its inputs: how pictures are fitted, and what the others hold.
namespace samebit {

/// `own` with the fit, the filter and the padding that the user gave, if any.
FrameOptions with_fit(FrameOptions own, const std::optional<FrameOptions>& given);
/// The same for the options of the graph's task, if it has one.
FrameOptions fitting_for(const Graph& graph, const std::optional<FrameOptions>& given);

/// For each input, what it holds if no file gives it. That is null for most.
std::vector<Tensor> default_inputs(const Graph& graph);

/// Takes the outputs that are states from each sample of a sequence to the next.
class CarriedState {
 public:
  explicit CarriedState(const Graph& graph) : inputs_(graph.inputs) {}

  /// The sample with the states in their places. One of another size than the last starts a new sequence.
  std::vector<Tensor> into(std::vector<Tensor> sample) const;
  /// The outputs must own their memory. A null one leaves its state to the next sample.
  void take(const std::vector<Tensor>& sample, const std::vector<Tensor>& outputs);

 private:
  std::vector<GraphInput> inputs_;
  std::vector<Tensor> latest_;  ///< By input.
};

}  // namespace samebit
