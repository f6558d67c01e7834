#pragma once

#include "runtime/task/tiles.hpp"
#include "runtime/task/top_down.hpp"
#include "runtime/task/tracker.hpp"

namespace samebit::tasks {

/// All that a Predictor does, with what the project's own tools need besides. It throws Failure.
class Sequence {
 public:
  /// `given` and `shows_state` are for the Stage that sees whole frames.
  Sequence(const Model& model, const PredictorOptions& options, std::span<const Tensor> given = {},
           bool shows_state = false);

  std::span<const Instance> predict(const Frame& frame, std::optional<double> seconds);
  void reset();

  const Skeleton& skeleton() const { return skeleton_; }
  /// The model's own, and not the detector's.
  const Task& task() const { return task_; }
  /// The one that sees whole frames.
  Stage& stage() { return stage_; }
  /// Of that stage, and then of the one that sees regions, if there is one.
  std::vector<Session*> sessions();
  void save_pipeline_caches();

 private:
  const Task& task_;
  Stage stage_;
  TaskDecoder decoder_;
  Tiles tiles_;
  std::unique_ptr<TopDown> top_down_;
  std::optional<Tracker> tracker_;
  Skeleton skeleton_;
  std::optional<double> seconds_;  ///< Of the latest frame.
};

}  // namespace samebit::tasks
