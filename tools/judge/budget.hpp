#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/judge/measures.hpp"

/// The limits that `validate` and `tune` both hold outputs to, and their defaults.
namespace samebit::validation {

/// Each limit binds the outputs that have its measure.
struct Budget {
  std::optional<double> max_error;  ///< Labels have none: their agreement stands for it.
  std::optional<double> min_agreement;
  std::optional<double> max_keypoint_shift;
  // These bind only the results of a model that has a task.
  std::optional<double> min_iou;
  std::optional<double> max_score_change;

  bool empty() const {
    return !max_error && !min_agreement && !max_keypoint_shift && !min_iou && !max_score_change;
  }
  /// Allows only `share` of each difference.
  Budget times(double share) const;
};

/// Refuses a limit that is out of range.
void check_budget(const Budget& budget);

/// The limits of `budget` that bind an output with this reading and such measures.
Budget limits_that_apply(Budget budget, const Reading& reading, const Measures& measures);

/// The limits of an output of a reduced-precision model: those of `budget` that apply, or else the defaults.
Budget limits_at_reduced_precision(const Budget& budget, const Reading& reading, const Measures& measures);

/// Refuses a limit of `budget` that is among no output's `limits`.
void check_budget_applies(const Budget& budget, const std::vector<Budget>& limits);

enum class Measure { kError, kRelative, kAgreement, kShift, kMatching, kBoxIou, kMaskIou, kScore };

/// One measure of an output, held against its limit.
struct Ruling {
  Measure measure = Measure::kError;
  double load = 0;    ///< The share of the limit that is used.
  std::string words;  ///< Such as "an error of 0.02, above 0.01".

  bool fails() const { return load > 1; }
};

/// `subject` is such as "an error of ", and `unit` such as " pixels".
Ruling hold_to_most(Measure measure, const char* subject, double value, const char* unit, double limit);
Ruling hold_to_least(Measure measure, const char* subject, double share, double limit);

/// One for each of `limits`. New infinities, NaNs or extents break any limits.
std::vector<Ruling> hold_to(const Budget& limits, const Measures& measures);

/// The one with the largest load, or a blank one if there are none.
Ruling gravest(const std::vector<Ruling>& rulings);

}  // namespace samebit::validation
