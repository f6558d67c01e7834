#include "tools/tune/scorer.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "tools/io/model_inputs.hpp"
#include "tools/runner/session.hpp"

namespace samebit::tuning {

using namespace validation;

Scorer::Scorer(const Graph& graph, std::span<const Sample> samples, const Budget& budget,
               std::span<const KindOverride> kinds, const SessionOptions& options)
    : samples_(samples), options_(options) {
  Session session = session_for(graph, options);
  for (const Sample& sample : samples) {
    references_.push_back(copies_of(unwrap(session.run(views_of(sample)))));
    readings_ = guess_readings(graph, sample, references_.back(), kinds, std::move(readings_));
  }
  for (size_t i = 0; i < readings_.size(); ++i) {
    // An output may be empty on some samples, as a detector's is.
    Measures own;
    for (size_t s = 0; s < samples.size() && own.choices + own.keypoints == 0; ++s)
      own = validation::measure(references_[s][i], references_[s][i], readings_[i], picture_size(samples[s]));
    budgets_.push_back(limits_at_reduced_precision(budget, readings_[i], own));
  }
  check_budget_applies(budget, budgets_);
}

template <class Visit>
void Scorer::compare(const Graph& graph, std::span<const size_t> samples, bool errors_suffice,
                     Visit visit) const {
  Session session = session_for(graph, options_);
  for (const size_t sample : samples) {
    const auto outputs = session.run(views_of(samples_[sample]));
    if (!outputs && outputs.error().code != ErrorCode::kInvalidArgument) throw Failure(outputs.error());
    for (size_t i = 0; i < readings_.size(); ++i) {
      if (!references_[sample][i]) continue;
      // Counting labels takes longer than many a run.
      const bool plain = errors_suffice && !budgets_[i].min_agreement && !budgets_[i].max_keypoint_shift;
      // Rounding can change a choice so that the model fails, as on an index. That is like a wrong shape.
      const Tensor actual = outputs ? Tensor::borrow((*outputs)[i])
                                    : Tensor::zeros(DataType::kFloat32, Shape::filled(kMaxRank, 0));
      visit(sample, i,
            validation::measure(actual, references_[sample][i], plain ? Reading() : readings_[i],
                                picture_size(samples_[sample])));
    }
  }
  unwrap(session.save_pipeline_cache());
}

Score Scorer::score(const Graph& graph, std::span<const size_t> samples, double share) const {
  Score score{.worst = samples[0]};
  compare(graph, samples, true, [&](size_t sample, size_t output, const Measures& measures) {
    const Ruling ruling = gravest(hold_to(budgets_[output].times(share), measures));
    const double load = ruling.load;
    // Agreement and shifts move in jumps. The relative difference ranks the layers that cause none.
    score.harm +=
        load * load + (std::isfinite(measures.relative) ? measures.relative * measures.relative : 0);
    if (load <= score.load) return;
    score.load = load;
    score.worst = sample;
    if (ruling.fails()) score.excess = text(ruling.words, ", in \"", graph.outputs[output].name, "\"");
  });
  return score;
}

std::vector<Measures> Scorer::measure(const Graph& graph, std::span<const size_t> samples) const {
  std::vector<Measures> all(readings_.size());
  compare(graph, samples, false,
          [&](size_t, size_t output, const Measures& measures) { all[output].add(measures); });
  return all;
}

}  // namespace samebit::tuning
