#include "tools/judge/budget.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/base/failure.hpp"

namespace samebit::validation {
namespace {

constexpr double kDefaultMaxError = 1e-2;
constexpr double kDefaultMinAgreement = 0.99;
constexpr double kDefaultLabelAgreement = 0.999;  // Labels have no error to hold them as well.
constexpr double kDefaultMaxShift = 0.5;  // For coordinates. A heatmap without its keypoint peaks anywhere.

/// Stands in for a limit of 0, so that loads can still be compared.
constexpr double kTiniestLimit = 1e-12;

void check_limit(const char* flag, std::optional<double> limit, bool is_share = false) {
  if (!limit || (std::isfinite(*limit) && *limit >= 0 && (!is_share || *limit <= 1))) return;
  fail(ErrorCode::kInvalidArgument, flag, " is ", *limit, ", but ",
       is_share     ? "is a share from 0 to 1, such as 0.999"
       : *limit < 0 ? "cannot be negative"
                    : "must be finite");
}

double load_of(double used, double limit) { return used / std::max(limit, kTiniestLimit); }

/// Such as "0.02 pixels, above 0.01". Figures that would look alike get more digits.
std::string against_most(double value, const char* unit, double limit) {
  const bool look_alike = format_error(value) == format_error(limit);
  return text(look_alike ? text(value) : format_error(value), unit, value > limit ? ", above " : ", within ",
              look_alike ? text(limit) : format_error(limit));
}

std::string against_least(double share, double limit) {
  const bool look_alike = format_share(share) == format_share(limit);
  return text(look_alike ? text(share * 100, "%") : format_share(share),
              share < limit ? ", below " : ", not below ", text(limit * 100, "%"));
}

}  // namespace

Budget Budget::times(double share) const {
  Budget budget = *this;
  if (max_error) budget.max_error = *max_error * share;
  if (min_agreement) budget.min_agreement = 1 - (1 - *min_agreement) * share;
  if (max_keypoint_shift) budget.max_keypoint_shift = *max_keypoint_shift * share;
  if (min_iou) budget.min_iou = 1 - (1 - *min_iou) * share;
  if (max_score_change) budget.max_score_change = *max_score_change * share;
  return budget;
}

void check_budget(const Budget& budget) {
  check_limit("--max-error", budget.max_error);
  check_limit("--min-agreement", budget.min_agreement, /*is_share=*/true);
  check_limit("--max-keypoint-shift", budget.max_keypoint_shift);
  check_limit("--min-iou", budget.min_iou, /*is_share=*/true);
  check_limit("--max-score-change", budget.max_score_change);
}

Budget limits_that_apply(Budget budget, const Reading& reading, const Measures& measures) {
  if (reading.kind == Kind::kLabels) budget.max_error.reset();
  if (measures.choices == 0) budget.min_agreement.reset();
  if (measures.keypoints == 0) budget.max_keypoint_shift.reset();
  return {budget.max_error, budget.min_agreement, budget.max_keypoint_shift};
}

Budget limits_at_reduced_precision(const Budget& budget, const Reading& reading, const Measures& measures) {
  if (const Budget given = limits_that_apply(budget, reading, measures); !given.empty()) return given;
  if (reading.kind == Kind::kLabels) return {.min_agreement = kDefaultLabelAgreement};
  Budget defaults{kDefaultMaxError, kDefaultMinAgreement};
  if (reading.kind == Kind::kCoordinates) defaults.max_keypoint_shift = kDefaultMaxShift;
  return limits_that_apply(defaults, reading, measures);
}

void check_budget_applies(const Budget& budget, const std::vector<Budget>& limits) {
  const auto is_idle = [&](std::optional<double> Budget::*limit) {
    return budget.*limit && std::ranges::none_of(limits, [&](const Budget& own) { return !!(own.*limit); });
  };
  if (is_idle(&Budget::max_error)) {
    fail(ErrorCode::kInvalidArgument,
         "--max-error applies to no output, since all hold labels; give --min-agreement, or --kind tensor");
  }
  if (is_idle(&Budget::min_agreement)) {
    fail(ErrorCode::kInvalidArgument,
         "--min-agreement applies to no output; if one holds classes, labels, logits or a mask, say so with "
         "--kind");
  }
  if (is_idle(&Budget::max_keypoint_shift)) {
    fail(ErrorCode::kInvalidArgument,
         "--max-keypoint-shift applies to no output; if one holds heatmaps, simcc or coordinates, say so "
         "with --kind");
  }
  if (is_idle(&Budget::min_iou) || is_idle(&Budget::max_score_change)) {
    fail(ErrorCode::kInvalidArgument, is_idle(&Budget::min_iou) ? "--min-iou" : "--max-score-change",
         " applies to nothing; it needs a model whose --task gives ",
         is_idle(&Budget::min_iou) ? "boxes or masks" : "scores");
  }
}

Ruling hold_to_most(Measure measure, const char* subject, double value, const char* unit, double limit) {
  return {measure, load_of(value, limit), subject + against_most(value, unit, limit)};
}

Ruling hold_to_least(Measure measure, const char* subject, double share, double limit) {
  return {measure, load_of(1 - share, 1 - limit), subject + against_least(share, limit)};
}

std::vector<Ruling> hold_to(const Budget& limits, const Measures& measures) {
  // An infinity or NaN that is new may change no label and move no peak.
  if (!limits.empty() && std::isinf(measures.absolute))
    return {{Measure::kError, kInfinity, "new infinities, NaNs or extents"}};
  std::vector<Ruling> rulings;
  if (const std::optional<double> limit = limits.max_error) {
    rulings.push_back({Measure::kError, load_of(measures.error, *limit),
                       text("an error of ", against_most(measures.error, "", *limit),
                            measures.part ? text(" (", describe(*measures.part), ")") : "")});
  }
  if (const std::optional<double> limit = limits.min_agreement)
    rulings.push_back(hold_to_least(Measure::kAgreement, "an agreement of ", measures.agreement(), *limit));
  if (const std::optional<double> limit = limits.max_keypoint_shift)
    rulings.push_back(
        hold_to_most(Measure::kShift, "a keypoint shift of ", measures.shift, " pixels", *limit));
  return rulings;
}

Ruling gravest(const std::vector<Ruling>& rulings) {
  return rulings.empty() ? Ruling() : std::ranges::max(rulings, {}, &Ruling::load);
}

}  // namespace samebit::validation
