#include "tools/tune/judge.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/graph/failure.hpp"
#include "runtime/session/internals.hpp"
#include "tools/inputs/load.hpp"

namespace samebit::tuning {
namespace {

using namespace validation;

constexpr double kDefaultMaxError = 1e-2;
constexpr double kDefaultMinAgreement = 0.999;  // For labels, which have no error.
constexpr double kDefaultMaxShift = 0.5;  // For coordinates. A heatmap without its keypoint peaks anywhere.

/// Stands in for a limit of 0, so that loads can still be compared.
constexpr double kTiniestLimit = 1e-12;

Session session_for(const Graph& graph, const SessionOptions& options) {
  return unwrap(Session::create(Internals::make_model(graph), options));
}

Budget budget_for(Budget budget, const Reading& reading, const Measures& measures) {
  if (reading.kind == Kind::kLabels) budget.max_error.reset();
  if (measures.choices == 0) budget.min_agreement.reset();
  if (measures.keypoints == 0) budget.max_keypoint_shift.reset();
  if (!budget.empty()) return budget;
  if (reading.kind == Kind::kLabels) return {.min_agreement = kDefaultMinAgreement};
  budget.max_error = kDefaultMaxError;
  if (reading.kind == Kind::kCoordinates) budget.max_keypoint_shift = kDefaultMaxShift;
  return budget;
}

Budget share_of(Budget budget, double share) {
  if (budget.max_error) *budget.max_error *= share;
  if (budget.min_agreement) *budget.min_agreement = 1 - (1 - *budget.min_agreement) * share;
  if (budget.max_keypoint_shift) *budget.max_keypoint_shift *= share;
  return budget;
}

double load_of(const Measures& measures, const Budget& budget) {
  double load = 0;
  const auto weigh = [&](double used, double limit) {
    load = std::max(load, used / std::max(limit, kTiniestLimit));
  };
  if (budget.max_error) weigh(measures.error, *budget.max_error);
  if (budget.min_agreement) weigh(1 - measures.agreement(), 1 - *budget.min_agreement);
  if (budget.max_keypoint_shift) weigh(measures.shift, *budget.max_keypoint_shift);
  return load;
}

}  // namespace

Judge::Judge(const Graph& graph, std::span<const Sample> samples, const Budget& budget,
             const std::vector<std::string>& kinds, const SessionOptions& options)
    : samples_(samples), options_(options) {
  Session session = session_for(graph, options);
  for (const Sample& sample : samples) {
    std::vector<Tensor>& outputs = references_.emplace_back();
    for (const TensorView& output : unwrap(session.run(views_of(sample))))
      outputs.push_back(Tensor::borrow(output).clone());
    readings_ = guess_readings(graph, sample, outputs, kinds, std::move(readings_));
  }
  Measures all;
  for (size_t i = 0; i < readings_.size(); ++i) {
    // An output may be empty on some samples, as a detector's is.
    Measures own;
    for (size_t s = 0; s < samples.size() && own.choices + own.keypoints == 0; ++s)
      own = validation::measure(references_[s][i], references_[s][i], readings_[i], picture_size(samples[s]));
    budgets_.push_back(budget_for(budget, readings_[i], own));
    all.add(own);
  }
  check_budget_applies(budget, all);
}

template <class Visit>
void Judge::compare(const Graph& graph, std::span<const size_t> samples, bool errors_suffice,
                    Visit visit) const {
  Session session = session_for(graph, options_);
  for (const size_t sample : samples) {
    const auto outputs = session.run(views_of(samples_[sample]));
    if (!outputs && outputs.error().code != ErrorCode::kInvalidArgument) throw Failure(outputs.error());
    for (size_t i = 0; i < readings_.size(); ++i) {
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

Score Judge::score(const Graph& graph, std::span<const size_t> samples, double share) const {
  Score score{.worst = samples[0]};
  compare(graph, samples, true, [&](size_t sample, size_t output, const Measures& measures) {
    const Budget budget = share_of(budgets_[output], share);
    // An infinity or NaN that is new may change no label and move no peak.
    const bool is_broken = std::isinf(measures.absolute);
    const double load = is_broken ? measures.absolute : load_of(measures, budget);
    // Agreement and shifts move in jumps. The relative difference ranks the layers that cause none.
    score.harm +=
        load * load + (std::isfinite(measures.relative) ? measures.relative * measures.relative : 0);
    if (load <= score.load) return;
    score.load = load;
    score.worst = sample;
    if (load <= 1) return;
    score.excess = text(
        is_broken ? "new infinities, NaNs or extents" : broken_limit(measures, readings_[output], budget),
        ", in \"", graph.outputs[output].name, "\"");
  });
  return score;
}

std::vector<Measures> Judge::measure(const Graph& graph, std::span<const size_t> samples) const {
  std::vector<Measures> all(readings_.size());
  compare(graph, samples, false,
          [&](size_t, size_t output, const Measures& measures) { all[output].add(measures); });
  return all;
}

}  // namespace samebit::tuning
