#include "runtime/task/sequence.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/platform/float_mode.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/vision/checks.hpp"

namespace samebit {
namespace tasks {
namespace {

constexpr double kFrameSeconds = 1.0 / 30;

/// Of a detector for many classes, a model for people takes only them.
Selection selection_for(const Task& task, const PredictorOptions& options) {
  Selection selection(task, options);
  const auto person = std::ranges::find(task.class_names, "person");
  if (options.detector && options.labels.empty() && person != task.class_names.end()) {
    selection.classes.resize(task.class_names.size());
    selection.classes[person - task.class_names.begin()] = 1;
  }
  return selection;
}

const Model& checked_detector(const Model& detector) {
  frames::expect(Internals::graph(detector).task != nullptr,
                 "the detector has no task; convert it with --task");
  return detector;
}

}  // namespace

Sequence::Sequence(const Model& model, const PredictorOptions& options, std::span<const Tensor> given,
                   bool shows_state)
    : task_(checked_task(Internals::graph(model))),
      stage_(options.detector ? checked_detector(*options.detector) : model, options.session, given,
             shows_state),
      decoder_(stage_.task(), selection_for(stage_.task(), options), options.session.isa),
      skeleton_(skeleton_of(task_)) {
  if (options.detector) top_down_ = std::make_unique<TopDown>(model, stage_.task(), options.session);
  if (options.track || options.smooth)
    tracker_.emplace(options, task_.keypoints ? task_.keypoints->count : 0);
}

std::span<const Instance> Sequence::predict(const Frame& frame, std::optional<double> seconds) {
  const DefaultFloatMode mode;
  if (frame.width != stage_.mapping().frame_width || frame.height != stage_.mapping().frame_height) reset();
  const double now = seconds ? *seconds : seconds_ ? *seconds_ + kFrameSeconds : 0;
  frames::expect(!tracker_ || (std::isfinite(now) && (!seconds_ || now > *seconds_)),
                 "each frame's time must be later than the last one's; reset to start another sequence");
  if (!stage_.task().tiles) stage_.run(frame);
  InstanceList* found = stage_.task().tiles ? &tiles_.run(frame, stage_, decoder_)
                                            : &decoder_.decode(stage_.mapping(), stage_.outputs());
  seconds_ = now;
  if (top_down_) found = &top_down_->run(frame, found->all(), decoder_.selection().max_instances);
  if (tracker_) tracker_->update(*found, now);
  return found->all();
}

void Sequence::reset() {
  stage_.reset();
  seconds_.reset();
  if (tracker_) tracker_->reset();
}

std::vector<Session*> Sequence::sessions() {
  if (!top_down_) return {&stage_.session()};
  return {&stage_.session(), &top_down_->stage().session()};
}

void Sequence::save_pipeline_caches() {
  for (Session* session : sessions()) unwrap(session->save_pipeline_cache());
}

}  // namespace tasks

struct Predictor::State : tasks::Sequence {
  using Sequence::Sequence;
};

Predictor::Predictor(std::unique_ptr<State> state) : state_(std::move(state)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

Result<Predictor> Predictor::create(const Model& model, const PredictorOptions& options) {
  const DefaultFloatMode mode;
  return capture([&] {
    if constexpr (!is_built("task"))
      fail(ErrorCode::kUnsupported, "this library was built for models that have no task");
    return Predictor(std::make_unique<State>(model, options));
  });
}

Result<std::span<const Instance>> Predictor::predict(const Frame& frame, std::optional<double> seconds) {
  if constexpr (!is_built("task")) __builtin_trap();  // No predictor can exist.
  return capture([&] { return state_->predict(frame, seconds); });
}

void Predictor::reset() { state_->reset(); }

const Skeleton& Predictor::skeleton() const { return state_->skeleton(); }

Result<std::monostate> Predictor::save_pipeline_cache() {
  return capture([&] {
    state_->save_pipeline_caches();
    return std::monostate();
  });
}

}  // namespace samebit
