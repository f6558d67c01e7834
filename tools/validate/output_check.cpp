#include "tools/validate/output_check.hpp"

#include <algorithm>

#include "tools/judge/ruin.hpp"
#include "tools/validate/verdict.hpp"

namespace samebit::validation {

Budget OutputCheck::limits_of(const Measures& measures) const {
  return otherwise_ == Default::kLimits ? limits_at_reduced_precision(budget_, finding_.reading, measures)
                                        : limits_that_apply(budget_, finding_.reading, measures);
}

void OutputCheck::read(const Reading& reading, const Shape& shape) {
  if (finding_.reading.is_open) finding_.shape = shape;
  finding_.reading = reading;
}

double OutputCheck::add(const Tensor& actual, const Tensor& reference, const Measures& measures) {
  finding_.measures.add(measures);
  const Budget limits = limits_of(measures);
  double load = gravest(hold_to(limits, measures)).load;
  if (otherwise_ != Default::kNotRuined || measures.error <= kMatchingError) return load;
  const auto keep_graver = [&](std::optional<Ruling>& kept, const Ruling& ruling) {
    load = std::max(load, ruling.load);
    if (!kept || ruling.load > kept->load) kept = ruling;
  };
  const bool is_aligned = actual.shape == reference.shape;
  if (!limits.min_agreement && measures.choices > 0 && is_aligned)
    keep_graver(choices_, rule_on_choices(measures));
  if (!limits.max_error && (finding_.reading.kind != Kind::kLabels || !is_aligned))
    keep_graver(numbers_, rule_on_numbers(actual, reference, measures));
  return load;
}

OutputFinding OutputCheck::conclude(VerdictKind kind) const {
  OutputFinding output = finding_;
  const Measures& measures = output.measures;
  output.limits = limits_of(measures);
  output.rulings = hold_to(output.limits, measures);
  const bool blames_reference = kind == VerdictKind::kOtherReference || kind == VerdictKind::kPreprocessing;
  if (blames_reference && output.limits.empty()) {
    output.rulings = hold_to(limits_that_apply(kFrameworkBudget, output.reading, measures), measures);
    return output;
  }
  for (const std::optional<Ruling>& ruling : {choices_, numbers_}) {
    if (ruling) output.rulings.push_back(*ruling);
  }
  if (kind == VerdictKind::kMatches && output.rulings.empty() && measures.error <= kMatchingError)
    output.rulings = hold_to({kMatchingError}, measures);
  return output;
}

}  // namespace samebit::validation
