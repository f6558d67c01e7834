#include "tools/tune/scorer.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/session.hpp"

namespace samebit::tuning {

using namespace validation;

Scorer::Scorer(const Graph& graph, const SampleSet& samples, const Budget& budget,
               std::span<const KindOverride> kinds, const SessionOptions& options)
    : options_(options) {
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
  for (size_t i = 0; i < measures.size(); ++i)
    budgets_.push_back(limits_at_reduced_precision(budget, readings_[i], measures[i]));
  check_budget_applies(budget, budgets_);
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

template <class Visit>
void Scorer::compare(const Graph& graph, std::span<const size_t> samples, bool errors_suffice, Visit visit,
                     const std::function<bool()>& is_decided) const {
  Session session = session_for(graph, options_);
  for (const size_t sample : samples) {
    if (is_decided && is_decided()) break;
    const Case own = case_of(sample);
    const auto outputs = session.run(views_of(own.inputs));
    if (!outputs && outputs.error().code != ErrorCode::kInvalidArgument) throw Failure(outputs.error());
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
  compare(
      graph, samples, true,
      [&](size_t sample, size_t output, const Measures& measures) {
        const Ruling ruling = gravest(hold_to(budgets_[output].times(share), measures));
        const double load = ruling.load;
        // Agreement and shifts move in jumps. The relative difference ranks the layers that cause none.
        score.harm +=
            load * load + (std::isfinite(measures.relative) ? measures.relative * measures.relative : 0);
        score.error = std::max(score.error, measures.error);
        if (load <= score.load) return;
        score.load = load;
        score.worst = sample;
        if (ruling.fails()) score.excess = text(ruling.words, ", in \"", graph.outputs[output].name, "\"");
      },
      [&] { return how == Thoroughness::kUntilOneFails && score.load > 1; });
  return score;
}

std::vector<Measures> Scorer::measure(const Graph& graph, std::span<const size_t> samples) const {
  std::vector<Measures> all(readings_.size());
  compare(graph, samples, false,
          [&](size_t, size_t output, const Measures& measures) { all[output].add(measures); });
  return all;
}

}  // namespace samebit::tuning
