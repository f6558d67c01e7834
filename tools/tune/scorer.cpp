#include "tools/tune/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/base/failure.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/session.hpp"

namespace samebit::tuning {

using namespace validation;

Scorer::Scorer(const Graph& graph, const SampleSet& samples, const Budget& budget,
               std::span<const KindOverride> kinds, const SessionOptions& options)
    : options_(options), is_sequence_(graph.has_state()) {
  make_case_ = [&samples, session = std::make_shared<Session>(session_for(graph, options))](size_t sample) {
    const Sample inputs = samples.load(sample);
    return Case{sample, inputs, copies_of(unwrap(session->run(views_of(inputs))))};
  };
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    const Case own = case_of(sample);
    readings_ = guess_readings(graph, own.inputs, own.references, kinds, std::move(readings_));
  }
  // An output may be empty on some samples, as a detector's is.
  std::vector<Measures> measures(readings_.size());
  const auto is_open = [&](size_t i) { return measures[i].choices + measures[i].keypoints == 0; };
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    const Case own = case_of(sample);
    for (size_t i = 0; i < measures.size(); ++i) {
      if (is_open(i))
        measures[i] =
            validation::measure(own.references[i], own.references[i], readings_[i], picture_size(own.inputs));
    }
  }
  if (graph.task) judge_ = std::make_shared<ResultJudge>(graph, budget, case_of(0).inputs);
  for (size_t i = 0; i < measures.size(); ++i) {
    budgets_.push_back(judge_ ? limits_that_apply(budget, readings_[i], measures[i])
                              : limits_at_reduced_precision(budget, readings_[i], measures[i]));
  }
  std::vector<Budget> limits = budgets_;
  if (judge_) limits.push_back(judge_->limits());
  check_budget_applies(budget, limits);
  for (size_t sample = 0; judge_ && sample < samples.size(); ++sample) {
    const Case own = case_of(sample);
    if (!judge_->decode(judge_->mapping_of(own.inputs), own.references).all().empty()) return;
  }
  if (judge_) {
    fail(ErrorCode::kInvalidArgument,
         "the model finds nothing in any sample, so its results cannot be judged; give pictures of what it "
         "is for");
  }
}

Scorer::Case Scorer::case_of(size_t sample) const {
  constexpr size_t kKeptCases = 4;
  const auto kept = std::ranges::find(latest_, sample, &Case::number);
  if (kept != latest_.end()) {
    latest_.splice(latest_.begin(), latest_, kept);
  } else {
    if (latest_.size() == kKeptCases) latest_.pop_back();
    latest_.push_front(make_case_(sample));
  }
  return latest_.front();
}

template <class Visit, class VisitResults>
void Scorer::compare(const Graph& graph, std::span<const size_t> samples, bool errors_suffice, Visit visit,
                     VisitResults visit_results, const std::function<bool()>& is_decided) const {
  Session session = session_for(graph, options_);
  std::vector<size_t> order(samples.begin(), samples.end());
  if (is_sequence_) {
    order.resize(std::ranges::max(samples) + 1);
    std::iota(order.begin(), order.end(), 0);
  }
  CarriedState state(graph);
  for (const size_t sample : order) {
    if (is_decided && is_decided()) break;
    const Case own = case_of(sample);
    const Sample inputs = state.into(own.inputs);
    const auto outputs = session.run(views_of(inputs));
    if (!outputs && outputs.error().code != ErrorCode::kInvalidArgument) throw Failure(outputs.error());
    if (is_sequence_ && outputs) state.take(inputs, copies_of(*outputs));
    if (std::ranges::count(samples, sample) == 0) continue;
    if (judge_) {
      visit_results(sample, outputs ? judge_->measure(inputs, copies_of(*outputs), own.references)
                                    : ResultMeasures{.has_new_nans = true});
    }
    for (size_t i = 0; i < readings_.size(); ++i) {
      if (!own.references[i]) continue;
      // Counting labels takes longer than many a run.
      const bool plain = errors_suffice && !budgets_[i].min_agreement && !budgets_[i].max_keypoint_shift;
      // Rounding can change a choice so that the model fails, as on an index. That is like a wrong shape.
      const Tensor actual = outputs ? Tensor::borrow((*outputs)[i])
                                    : Tensor::zeros(DataType::kFloat32, Shape::filled(kMaxRank, 0));
      visit(sample, i,
            validation::measure(actual, own.references[i], plain ? Reading() : readings_[i],
                                picture_size(own.inputs)));
    }
  }
  unwrap(session.save_pipeline_cache());
}

Score Scorer::score(const Graph& graph, std::span<const size_t> samples, double share,
                    Thoroughness how) const {
  Score score{.worst = samples[0]};
  const auto add = [&](size_t sample, const Ruling& ruling, const std::string& subject) {
    score.harm += ruling.load * ruling.load;
    if (ruling.load <= score.load) return;
    score.load = ruling.load;
    score.worst = sample;
    if (ruling.fails()) score.excess = text(ruling.words, ", in ", subject);
  };
  compare(
      graph, samples, true,
      [&](size_t sample, size_t output, const Measures& measures) {
        add(sample, gravest(hold_to(budgets_[output].times(share), measures)),
            text("\"", graph.outputs[output].name, "\""));
        // Agreement and shifts move in jumps. The relative difference ranks the layers that cause none.
        score.harm += std::isfinite(measures.relative) ? measures.relative * measures.relative : 0;
        score.error = std::max(score.error, measures.error);
      },
      [&](size_t sample, const ResultMeasures& measures) {
        add(sample, gravest(ResultFinding{measures, judge_->limits()}.rulings(share)), "the results");
      },
      [&] { return how == Thoroughness::kUntilOneFails && score.load > 1; });
  return score;
}

Scorer::Totals Scorer::measure(const Graph& graph, std::span<const size_t> samples) const {
  Totals totals{std::vector<Measures>(readings_.size())};
  if (judge_) totals.results = {{}, judge_->limits()};
  compare(
      graph, samples, false,
      [&](size_t, size_t output, const Measures& measures) { totals.outputs[output].add(measures); },
      [&](size_t, const ResultMeasures& measures) { totals.results->measures.add(measures); });
  return totals;
}

}  // namespace samebit::tuning
