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
  /// Makes the graph that has the units' precisions.
  using Builder = std::function<Graph(std::span<const Unit>)>;
  /// Is told of each choice that is scored for the whole model.
  using Observer = std::function<void(std::span<const Unit>, const Score&)>;

  Search(Builder build, const Scorer& scorer, Progress progress, Observer observe = nullptr)
      : build_(std::move(build)),
        scorer_(scorer),
        progress_(std::move(progress)),
        observe_(std::move(observe)) {}

  /// Reduces as much as keeps `samples` within `share` of the budget. Later calls reuse what the first one
  /// learnt about each unit, unless `forget` came between.
  void choose(std::vector<Unit>& units, std::span<const size_t> samples, double share);
  /// For a target on which fp16 saves nearly as much as int8 does, and so has the first call on the budget.
  void put_fp16_first() { is_fp16_first_ = true; }
  void forget() { harms_.clear(); }

 private:
  void step_down(std::vector<Unit>& units, Precision above, Precision target);
  std::vector<double> measure_harms(std::vector<Unit> units, std::span<const size_t> candidates,
                                    Precision target, const Score& all) const;
  Score score(std::span<const Unit> units, Thoroughness how = Thoroughness::kUntilOneFails);

  Builder build_;
  const Scorer& scorer_;
  Progress progress_;
  Observer observe_;
  std::vector<size_t> samples_;  ///< The latest to break the budget comes first.
  bool is_fp16_first_ = false;
  bool int8_leads_ = false;
  double share_ = 1;
  std::map<Precision, std::vector<double>> harms_;  ///< By unit.
};

}  // namespace samebit::tuning
