#pragma once

#include "runtime/task/stage.hpp"
#include "runtime/task/task_decoder.hpp"

namespace samebit::tasks {

/// Runs a model for one person on the region of each of a detector's instances.
class TopDown {
 public:
  TopDown(const Model& model, const Task& detector, const SessionOptions& options);

  /// The result is valid until the next call.
  InstanceList& run(const Frame& frame, std::span<const Instance> detected, int max_instances);

  Stage& stage() { return stage_; }

 private:
  /// From the model's input to the frame. Nothing if the instance has no extent.
  std::optional<Affine> region_of(const Instance& detected) const;
  PixelGrid grid_of(const Frame& frame);
  void add_in_frame(const Instance& found, const Instance& detected, const Affine& to_frame,
                    const Frame& frame);

  Stage stage_;
  TaskDecoder decoder_;
  int width_ = 0;  ///< Of the model's input.
  int height_ = 0;
  int centre_ = -1;  ///< The detector's keypoints that say how a region is turned, if it has them.
  int top_ = -1;
  Preprocessor to_rgb_;
  frames::Buffer pixels_;
  InstanceList found_;
  LevelBounds bounds_;
};

}  // namespace samebit::tasks
