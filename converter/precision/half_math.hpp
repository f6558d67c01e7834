#pragma once

#include <vector>

#include "converter/options/plan.hpp"
#include "runtime/primitives/infer.hpp"

namespace samebit::precision {

/// Chooses all that goes with fp16-math: the algorithm, the block length and the type of the totals.
class HalfMath {
 public:
  HalfMath(const Graph& graph, const ConversionPlan& plan);

  /// For a layer of that graph.
  void set_precision(Layer& layer, Precision chosen) const;

 private:
  const ConversionPlan& plan_;
  std::vector<Fact> facts_;
  std::vector<bool> is_final_;  ///< By ValueId: whether it reaches an output without another dot product.
};

}  // namespace samebit::precision
