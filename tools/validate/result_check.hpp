#pragma once

#include "tools/validate/findings.hpp"
#include "tools/validate/samples.hpp"

namespace samebit::validation {

/// Holds the results of a model that has a task to their limits, sample after sample.
class ResultCheck {
 public:
  ResultCheck(const Graph& graph, const Budget& budget, const Sample& first, bool came_quantized)
      : judge_(std::make_shared<ResultJudge>(graph, budget, first.inputs, came_quantized)),
        picture_(graph.inputs[graph.task->input]) {}

  const std::shared_ptr<const ResultJudge>& judge() const { return judge_; }
  /// Returns the largest share of a limit that this sample uses.
  double add(const Sample& sample, std::span<const Tensor> outputs, std::span<const Tensor> references);
  ResultFinding conclude() const { return {measures_, judge_->limits()}; }

  /// On the sample's image file if it has one, and otherwise on the picture in its input.
  std::shared_ptr<const ShownResults> show(const Sample& sample, const InputFiles& files,
                                           std::span<const Tensor> outputs,
                                           std::span<const Tensor> references) const;

 private:
  std::shared_ptr<const ResultJudge> judge_;
  GraphInput picture_;
  ResultMeasures measures_;
};

}  // namespace samebit::validation
