#pragma once

#include <map>

#include "tools/text/progress.hpp"
#include "tools/tune/scorer.hpp"
#include "tools/tune/units.hpp"

namespace samebit::tuning {

/// Chooses the units' precisions. The number of runs is bounded and no clock is read, so the same samples
/// give the same choice on every machine.
class Search {
 public:
  Search(const Graph& graph, const Scorer& scorer, Progress progress)
      : graph_(graph), scorer_(scorer), progress_(std::move(progress)) {}

  /// Reduces as much as keeps `samples` within `share` of the budget. Later calls reuse what the first one
  /// learnt about each unit, unless `forget` came between.
  void choose(std::vector<Unit>& units, std::span<const size_t> samples, double share);
  void forget() { harms_.clear(); }

 private:
  void step_down(std::vector<Unit>& units, Precision target);
  std::vector<double> measure_harms(std::vector<Unit> units, std::span<const size_t> candidates,
                                    Precision target, const Score& all) const;
  Score score(std::span<const Unit> units) const {
    return scorer_.score(with_precisions(graph_, units), samples_, share_);
  }

  const Graph& graph_;
  const Scorer& scorer_;
  Progress progress_;
  std::span<const size_t> samples_;
  double share_ = 1;
  std::map<Precision, std::vector<double>> harms_;  ///< By unit.
};

}  // namespace samebit::tuning
