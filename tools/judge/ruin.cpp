#include "tools/judge/ruin.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/failure.hpp"
#include "tools/judge/widen.hpp"

namespace samebit::validation {
namespace {

/// The relative difference of any part, up to which it does not matter how many elements changed.
constexpr double kSmallRelative = 0.1;
/// Beyond this one, the elements that changed are most of what the part holds, however few they are.
constexpr double kRuinousRelative = 0.7;

/// A longer slice is a whole plane or all the scores, rather than one box or one row of a table.
constexpr int64_t kLongestChoice = 256;

/// One in a hundred; or up to eight, as long as they are no more than a quarter.
int64_t few_of(int64_t total) { return std::max(total / 100, std::min<int64_t>(8, total / 4)); }

Ruling rule_on_count(Measure measure, int64_t changed, int64_t total, int64_t few, const std::string& what) {
  return {measure, static_cast<double>(changed) / static_cast<double>(few),
          text(changed, " of ", total, " ", what, " changed, where near-ties excuse ", few)};
}

/// Compares the slices of two tensors whose shapes differ on one axis at most.
class Slices {
 public:
  Slices(const Tensor& actual, const Tensor& reference)
      : our_shape_(actual.shape),
        their_shape_(reference.shape),
        ours_(widen(actual)),
        theirs_(widen(reference)),
        is_float_(is_float(reference.type)) {
    for (const double x : theirs_) unit_ = std::max(unit_, std::min(1.0, std::abs(x)));
  }

  int64_t changed_elements() const {
    int64_t changed = 0;
    for (size_t i = 0; i < ours_.size(); ++i) changed += differ(ours_[i], theirs_[i]);
    return changed;
  }

  bool is_reordered() const { return ours_.size() <= 2 && std::ranges::is_permutation(ours_, theirs_); }

  /// Those that differ, and those that only one side has, such as a further box.
  int64_t changed_along(int axis) const {
    const int64_t our_count = our_shape_[axis];
    const int64_t their_count = their_shape_[axis];
    int64_t changed = 0;
    int64_t our = 0;
    int64_t their = 0;
    while (our < our_count && their < their_count) {
      const bool differs = slices_differ(axis, our, their);
      const int64_t surplus = (our_count - our) - (their_count - their);
      changed += differs;
      our += !differs || surplus >= 0;
      their += !differs || surplus <= 0;
    }
    return changed + (our_count - our) + (their_count - their);
  }

 private:
  bool differ(double a, double b) const {
    if (!is_float_ || !std::isfinite(a - b)) return a != b && !(std::isnan(a) && std::isnan(b));
    return std::abs(a - b) > kSmallRelative * std::max(std::abs(b), kSmallRelative * unit_);
  }

  bool slices_differ(int axis, int64_t our, int64_t their) const {
    const int64_t outer = their_shape_.part(0, axis).count();
    const int64_t inner = their_shape_.part(axis + 1, their_shape_.rank()).count();
    for (int64_t block = 0; block < outer; ++block) {
      const int64_t our_start = (block * our_shape_[axis] + our) * inner;
      const int64_t their_start = (block * their_shape_[axis] + their) * inner;
      for (int64_t i = 0; i < inner; ++i) {
        if (differ(ours_[our_start + i], theirs_[their_start + i])) return true;
      }
    }
    return false;
  }

  Shape our_shape_;
  Shape their_shape_;
  std::vector<double> ours_;
  std::vector<double> theirs_;
  bool is_float_;
  double unit_ = 0;  ///< 1, or the largest magnitude if that is less.
};

/// A threshold or a NonMaxSuppression that was tipped adds or drops rows.
Ruling rule_on_extents(const Tensor& actual, const Tensor& reference) {
  for (int axis = 0; axis < std::min(actual.shape.rank(), reference.shape.rank()); ++axis) {
    Shape shape = actual.shape;
    shape[axis] = reference.shape[axis];
    if (shape != reference.shape) continue;
    const int64_t total = std::max(actual.shape[axis], reference.shape[axis]);
    return rule_on_count(Measure::kError, Slices(actual, reference).changed_along(axis), total,
                         std::max<int64_t>(1, few_of(total)), text("slices of axis ", axis));
  }
  return {Measure::kError, std::numeric_limits<double>::infinity(),
          text("the shape ", actual.shape, " for ", reference.shape)};
}

}  // namespace

Ruling rule_on_choices(const Measures& measures) {
  return rule_on_count(Measure::kAgreement, measures.changed, measures.choices,
                       std::max<int64_t>(1, few_of(measures.choices)), "labels");
}

Ruling rule_on_numbers(const Tensor& actual, const Tensor& reference, const Measures& measures) {
  if (actual.shape != reference.shape) return rule_on_extents(actual, reference);
  const double relative = measures.error == 0 ? 0 : measures.part_relative;
  Ruling best{Measure::kRelative, relative / kSmallRelative,
              text("a relative difference of ", format_error(relative),
                   relative > measures.relative ? " in one of its parts" : "",
                   relative > kSmallRelative ? ", above " : ", within ", kSmallRelative)};
  // The size of an index says nothing, and one tie swaps two of them.
  const bool may_be_indices = reference.type == DataType::kInt64 || reference.type == DataType::kInt32;
  if (!best.fails() || (relative > kRuinousRelative && !may_be_indices)) return best;

  const auto try_count = [&](int64_t changed, int64_t total, int64_t few, const std::string& what) {
    if (changed <= few && changed > 0 && best.fails())
      best = rule_on_count(Measure::kRelative, changed, total, few, what);
  };
  const Slices slices(actual, reference);
  const int64_t count = reference.count();
  const int64_t tied_indices = count > 2 || slices.is_reordered() ? 2 : 1;
  try_count(slices.changed_elements(), count, std::max(may_be_indices ? tied_indices : 0, few_of(count)),
            "elements");
  for (int axis = 0; axis < reference.shape.rank() && !may_be_indices; ++axis) {
    // Along the axis that tells the parts apart, one slice is all the scores, not one choice.
    if (measures.part && measures.part->axis == axis) continue;
    const int64_t total = reference.shape[axis];
    const int64_t few = count > kLongestChoice * total ? total / 100 : few_of(total);
    try_count(slices.changed_along(axis), total, few, text("slices of axis ", axis));
  }
  return best;
}

}  // namespace samebit::validation
