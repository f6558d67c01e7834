#include "runtime/task/stage.hpp"

#include "runtime/session/internals.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

Preprocessor preprocessor_for(const Model& model, const Task& task, Isa isa) {
  FrameOptions options = frame_options_of(task);
  options.isa = isa;
  return unwrap(Preprocessor::create(model.inputs()[task.input], options));
}

}  // namespace

Stage::Stage(const Model& model, const SessionOptions& options, std::span<const Tensor> given,
             bool shows_state)
    : model_(model),
      task_(checked_task(Internals::graph(model))),
      session_(unwrap(Session::create(model, options))),
      preprocessor_(preprocessor_for(model, task_, options.isa)),
      given_(model.inputs().size()),
      inputs_(given_.size()) {
  for (int i = 0; i < std::ssize(given_); ++i) {
    const GraphInput& input = Internals::graph(model).inputs[i];
    if (!given.empty()) given_[i] = given[i];
    if (given_[i] || i == task_.input) continue;
    frames::expect(input.fill.has_value(),
                   "input \"{}\" is neither the picture nor a state, and has no value", input.name.c_str());
    given_[i] = filled_input(input);
  }
  if (!shows_state) Internals::keep_state_on_device(session_);
}

std::span<const TensorView> Stage::run(const Frame& frame, const std::optional<Rect>& region) {
  const Prepared prepared = unwrap(preprocessor_.prepare(frame, region));
  if (frame.width != mapping_.frame_width || frame.height != mapping_.frame_height) reset();
  mapping_ = prepared.mapping;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    const GraphInput& input = Internals::graph(model_).inputs[i];
    inputs_[i] = i == task_.input                        ? prepared.tensor
                 : input.is_state() && !outputs_.empty() ? outputs_[input.fed_by]
                                                         : given_[i].view();
  }
  reset();  // A run that fails leaves no state.
  return outputs_ = unwrap(session_.run(inputs_));
}

}  // namespace samebit::tasks
