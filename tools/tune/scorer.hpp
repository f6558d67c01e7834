#pragma once

#include <functional>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "samebit/session.hpp"
#include "tools/judge/results.hpp"
#include "tools/runner/sample_set.hpp"

namespace samebit::tuning {

enum class Thoroughness { kAllSamples, kUntilOneFails };

/// How a graph does on some samples. Each must meet the budget by itself.
struct Score {
  double load = 0;   ///< The largest share of any limit that is used: above 1, the budget is broken.
  double harm = 0;   ///< Grows with every output's difference, and adds up over layers much as variance does.
  double error = 0;  ///< The largest of any output.
  size_t worst = 0;  ///< The sample with that load,
  std::string excess;  ///< and what breaks the budget there, if anything does.
};

/// Runs reduced-precision graphs on samples, and scores their outputs against the references.
class Scorer {
 public:
  /// Takes the references from the fp32 `graph`.
  Scorer(const Graph& graph, const SampleSet& samples, const validation::Budget& budget,
         std::span<const validation::KindOverride> kinds, const SessionOptions& options);
  /// `references` are by sample and then by output, and null for an output that is not to be judged.
  Scorer(std::span<const Sample> samples, std::span<const std::vector<Tensor>> references,
         std::vector<validation::Reading> readings, std::vector<validation::Budget> budgets,
         std::shared_ptr<const validation::ResultJudge> judge, SessionOptions options)
      : make_case_([=](size_t sample) {
          return Case{sample, samples[sample], references[sample]};
        }),
        options_(std::move(options)),
        readings_(std::move(readings)),
        budgets_(std::move(budgets)),
        judge_(std::move(judge)) {}

  /// Against `share` of each limit.
  Score score(const Graph& graph, std::span<const size_t> samples, double share,
              Thoroughness how = Thoroughness::kAllSamples) const;
  /// Over all of `samples`.
  struct Totals {
    std::vector<validation::Measures> outputs;
    std::optional<validation::ResultFinding> results;  ///< Of a graph that has a task.
  };
  Totals measure(const Graph& graph, std::span<const size_t> samples) const;

  const std::vector<validation::Reading>& readings() const { return readings_; }
  const std::vector<validation::Budget>& budgets() const { return budgets_; }

 private:
  struct Case {
    size_t number;
    Sample inputs;
    std::vector<Tensor> references;  ///< By output.
  };

  /// The latest few are kept, and any other is made again. So memory does not grow with the samples.
  Case case_of(size_t sample) const;

  template <class Visit, class VisitResults>
  void compare(const Graph& graph, std::span<const size_t> samples, bool errors_suffice, Visit visit,
               VisitResults visit_results, const std::function<bool()>& is_decided = nullptr) const;

  std::function<Case(size_t)> make_case_;
  mutable std::list<Case> latest_;
  SessionOptions options_;
  std::vector<validation::Reading> readings_;
  std::vector<validation::Budget> budgets_;  ///< By output, with only the limits that apply to it.
  std::shared_ptr<const validation::ResultJudge> judge_;  ///< Null without a task.
  bool is_sequence_ = false;  ///< Each graph then carries its own states from the first sample on.
};

}  // namespace samebit::tuning
