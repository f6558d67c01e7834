#include "tools/runner/feed.hpp"

#include "runtime/task/task.hpp"

namespace samebit {

FrameOptions with_fit(FrameOptions own, const std::optional<FrameOptions>& given) {
  if (!given) return own;
  if (given->fit == Fit::kNone) return *given;
  own.fit = given->fit;
  own.filter = given->filter;
  own.padding = given->padding;
  return own;
}

FrameOptions fitting_for(const Graph& graph, const std::optional<FrameOptions>& given) {
  return graph.task ? with_fit(tasks::frame_options_of(*graph.task), given) : given.value_or(FrameOptions());
}

std::vector<Tensor> default_inputs(const Graph& graph) {
  std::vector<Tensor> defaults;
  for (const GraphInput& input : graph.inputs)
    defaults.push_back(input.fill ? tasks::filled_input(input) : Tensor());
  return defaults;
}

std::vector<Tensor> CarriedState::into(std::vector<Tensor> sample) const {
  for (size_t i = 0; i < latest_.size(); ++i) {
    if (!inputs_[i].is_state() && sample[i].shape != latest_[i].shape) return sample;
  }
  for (size_t i = 0; i < latest_.size(); ++i) {
    if (inputs_[i].is_state() && latest_[i]) sample[i] = latest_[i];
  }
  return sample;
}

void CarriedState::take(const std::vector<Tensor>& sample, const std::vector<Tensor>& outputs) {
  latest_ = sample;
  for (size_t i = 0; i < latest_.size(); ++i) {
    if (inputs_[i].is_state()) latest_[i] = outputs[inputs_[i].fed_by];
  }
}

}  // namespace samebit
