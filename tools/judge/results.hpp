#pragma once

#include "runtime/task/task_decoder.hpp"
#include "tools/judge/budget.hpp"
#include "tools/text/json.hpp"

/// How far the instances that a model's task decodes are from those of the reference's outputs.
namespace samebit::validation {

/// Of one sample, or of any number: each figure is then the worst or the total.
struct ResultMeasures {
  int64_t matched = 0;
  int64_t missed = 0;  ///< The reference has them, and the model does not.
  int64_t extra = 0;
  /// How far the score of any of those two kinds is above the least that counts. It must have changed by as
  /// much.
  double unmatched_margin = 0;
  std::optional<double> box_iou;  ///< The lowest.
  std::optional<double> mask_iou;
  int64_t keypoints = 0;  ///< Those that the reference sees.
  double shift = 0;       ///< The largest, in the input's pixels.
  double total_shift = 0;
  double score_change = 0;
  bool has_new_nans = false;  ///< Or infinities, in the outputs.

  void add(const ResultMeasures& other);
};

/// Measures with their limits.
struct ResultFinding {
  ResultMeasures measures;
  Budget limits;

  std::vector<Ruling> rulings(double share = 1) const;
  /// Rows of a measure's name, its value, and its limit if it has one, with whether that is broken.
  struct Line {
    std::string name, value, limit;
    bool fails;
  };
  std::vector<Line> lines() const;
  std::string table() const;
  Json json() const;
};

class ResultJudge {
 public:
  /// The graph has a task. Each limit that `budget` lacks gets its default, for the size of these inputs.
  ResultJudge(const Graph& graph, const Budget& budget, std::span<const Tensor> inputs,
              bool came_quantized = false);

  const Budget& limits() const { return limits_; }
  const std::shared_ptr<const Task>& task() const { return task_; }
  /// Whether all outputs that the task reads are there.
  bool can_decode(std::span<const Tensor> outputs) const;
  /// The mapping of a frame that is the picture in these inputs.
  Mapping mapping_of(std::span<const Tensor> inputs) const;
  tasks::InstanceList decode(const Mapping& mapping, std::span<const Tensor> outputs) const;

  /// For each of `ours`, the index of its match among `theirs`, or -1.
  std::vector<int> match(std::span<const Instance> ours, std::span<const Instance> theirs) const;
  ResultMeasures measure(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                         std::span<const Tensor> references) const;

 private:
  void compare(const Instance& ours, const Instance& theirs, ResultMeasures& measures) const;

  std::shared_ptr<const Task> task_;
  bool has_channels_last_;
  Budget limits_;
  mutable tasks::TaskDecoder decoder_;
};

/// The level of an instance's mask at a pixel of the frame.
int mask_level(const Instance& instance, int64_t x, int64_t y);

}  // namespace samebit::validation
