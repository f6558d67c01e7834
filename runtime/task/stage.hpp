#pragma once

#include <vector>

#include "runtime/task/task.hpp"

namespace samebit::tasks {

/// Runs one model on frame after frame, and carries its state along. Everything here throws Failure.
class Stage {
 public:
  /// `given` is empty, or has a tensor or null for each input. They serve every frame, or for a state the
  /// first. Unless it `shows_state`, a GPU may keep the outputs that are states to itself.
  Stage(const Model& model, const SessionOptions& options, std::span<const Tensor> given = {},
        bool shows_state = false);

  /// The outputs are valid until the next run.
  std::span<const TensorView> run(const Frame& frame, const std::optional<Rect>& region = std::nullopt);
  void reset() { outputs_ = {}; }

  const Task& task() const { return task_; }
  Session& session() { return session_; }
  /// Of the latest run.
  const Mapping& mapping() const { return mapping_; }
  std::span<const TensorView> outputs() const { return outputs_; }

 private:
  Model model_;
  const Task& task_;
  Session session_;
  Preprocessor preprocessor_;
  std::vector<Tensor> given_;
  std::vector<TensorView> inputs_;
  std::span<const TensorView> outputs_;
  Mapping mapping_;
};

}  // namespace samebit::tasks
