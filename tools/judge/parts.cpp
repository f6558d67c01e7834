#include "tools/judge/parts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tools/judge/widen.hpp"

namespace samebit::validation {
namespace {

/// A slice begins a new part if the next larger one is this many times its size,
constexpr double kGap = 4;
/// or if the part's largest is this many times its size, so that no ladder of scales hides the lowest.
constexpr double kWidestPart = 64;
/// With fewer elements, a slice may be small by chance.
constexpr int64_t kTellingCount = 16;
/// The least scale of a part, where the output reaches 1. Below it, a dead channel's rounding would count.
constexpr double kLeastScale = 0.01;
/// How far an approximate sigmoid may stray from 0..1.
constexpr double kScoreSlack = 1e-3;
/// A flat axis may hold records, such as x, y and score. Short ones may follow a header; long ones fill it.
constexpr int64_t kLongestShortRecord = 8;
constexpr int64_t kLongestRecord = 256;
/// Numbers from this size up may be sentinels, such as a mask's -10000, if all the others are far smaller.
constexpr double kLeastSentinel = 1000;

/// Elements that are taken to have one scale.
struct Slice {
  int64_t count = 0;
  double low = 0;
  double peak = 0;  ///< The reference's largest magnitude.
  double squares = 0;
  double difference = 0;  ///< The largest,
  int64_t index = 0;      ///< and where it lies along the axis.
  double difference_squares = 0;

  bool holds_scores() const {
    return count >= kTellingCount && low >= -kScoreSlack && peak <= 1 + kScoreSlack;
  }

  void add(const Slice& other) {
    count += other.count;
    low = std::min(low, other.low);
    peak = std::max(peak, other.peak);
    squares += other.squares;
    if (other.difference > difference) index = other.index;
    difference = std::max(difference, other.difference);
    difference_squares += other.difference_squares;
  }
};

template <class T>
std::vector<Slice> slices_along(const T* ours, const T* theirs, const Shape& shape, int axis) {
  std::vector<Slice> slices(shape[axis]);
  const int64_t step = shape.strides()[axis];
  for (const T* end = theirs + shape.count(); theirs < end;) {
    for (int64_t index = 0; index < std::ssize(slices); ++index, ours += step, theirs += step) {
      Slice slice = slices[index];
      for (int64_t i = 0; i < step; ++i) {
        const double value = theirs[i];
        const double difference = std::abs(ours[i] - value);
        if (std::isfinite(difference))
          slice.add({1, value, std::abs(value), value * value, difference, index, difference * difference});
      }
      slices[index] = slice;
    }
  }
  return slices;
}

/// Joins each `run` neighbours, and then every `period`-th of those.
std::vector<Slice> joined(const std::vector<Slice>& slices, int64_t run, int64_t period) {
  std::vector<Slice> result(period);
  for (int64_t i = 0; i < std::ssize(slices); ++i) result[i / run % period].add(slices[i]);
  return result;
}

/// Makes each slice's peak the scale that it asks for.
void set_scales(std::vector<Slice>& slices) {
  const double unit = std::min(1.0, std::ranges::max(slices, {}, &Slice::peak).peak);
  // A class that is absent has tiny scores, which matter no more for that. So all scores share a scale.
  double best_score = 0;
  for (const Slice& slice : slices) best_score = std::max(best_score, slice.holds_scores() ? slice.peak : 0);
  for (Slice& slice : slices) {
    const double least = slice.count >= kTellingCount ? kLeastScale * unit : unit;
    slice.peak = std::max(least, slice.holds_scores() ? best_score : slice.peak);
  }
}

/// From the largest scale down.
std::vector<Slice> group_into_parts(std::vector<Slice> slices) {
  set_scales(slices);
  std::ranges::stable_sort(slices, std::greater(), &Slice::peak);
  std::vector<Slice> parts{slices[0]};
  for (size_t i = 1; i < slices.size(); ++i) {
    const Slice& slice = slices[i];
    const double reach = slice.holds_scores() ? kGap : kWidestPart;
    const bool follows_gap = slices[i - 1].peak > kGap * slice.peak;
    const bool is_out_of_reach = slice.count >= kTellingCount && parts.back().peak > reach * slice.peak;
    if (follows_gap || is_out_of_reach) parts.emplace_back();
    parts.back().add(slice);
  }
  return parts;
}

template <class T>
PartErrors errors_of_parts(const T* ours, const T* theirs, const Shape& shape, double negligible) {
  PartErrors worst;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t length = shape[axis];
    if (length < 2) continue;
    const auto measure_parts = [&](const std::vector<Slice>& slices) {
      const std::vector<Slice> parts = group_into_parts(slices);
      for (const Slice& part : std::span(parts).subspan(1)) {
        if (part.difference <= negligible) continue;
        const double squares = std::max(part.squares, part.peak * part.peak);
        worst.relative = std::max(worst.relative, std::sqrt(part.difference_squares / squares));
        if (part.difference / part.peak <= worst.error) continue;
        worst.error = part.difference / part.peak;
        worst.part = {axis, part.index, part.peak};
      }
    };
    const std::vector<Slice> slices = slices_along(ours, theirs, shape, axis);
    measure_parts(slices);
    if (shape.count() / length >= kTellingCount) continue;
    if (length >= 2 * kTellingCount)
      measure_parts(joined(slices, kTellingCount, (length + kTellingCount - 1) / kTellingCount));
    for (int64_t record = 2; record <= std::min(length / 3, kLongestRecord); ++record) {
      const bool fills_axis = length % record == 0 && length / record >= kTellingCount;
      if (record <= kLongestShortRecord || fills_axis) measure_parts(joined(slices, 1, record));
    }
  }
  return worst;
}

/// The least magnitude above a wide gap in the tensor's magnitudes, or infinity if it has no such gap.
template <class T>
double sentinel_bound(std::span<const T> numbers) {
  std::vector<double> large;
  double below = 0;
  for (const double x : numbers) {
    if (!std::isfinite(x)) continue;
    if (std::abs(x) >= kLeastSentinel) large.push_back(std::abs(x));
    below = std::abs(x) < kLeastSentinel ? std::max(below, std::abs(x)) : below;
  }
  std::ranges::sort(large);
  for (const double x : large) {
    if (x > kWidestPart * std::exchange(below, x)) return x;
  }
  return INFINITY;
}

/// Sentinels lie anywhere, so no slice tells them from the rest. They are left out, and the rest is a part.
template <class T>
PartErrors errors_beside_sentinels(const T* ours, const T* theirs, const Shape& shape, double negligible) {
  const double bound = sentinel_bound(std::span(theirs, shape.count()));
  if (std::isinf(bound) || shape.rank() == 0) return errors_of_parts(ours, theirs, shape, negligible);
  std::vector<T> rest(theirs, theirs + shape.count());
  std::ranges::replace_if(
      rest, [&](T x) { return std::abs(x) >= bound; }, INFINITY);
  PartErrors worst = errors_of_parts(ours, rest.data(), shape, negligible);
  const int axis = shape.rank() - 1;
  const Slice all = joined(slices_along(ours, rest.data(), shape, axis), 1, 1)[0];
  if (all.difference <= negligible) return worst;
  const double scale = std::max(all.peak, all.count >= kTellingCount ? kLeastScale : 1);
  worst.relative =
      std::max(worst.relative, std::sqrt(all.difference_squares / std::max(all.squares, scale * scale)));
  if (all.difference / scale <= worst.error) return worst;
  return {all.difference / scale, Part{axis, all.index, scale}, worst.relative};
}

}  // namespace

PartErrors errors_of_parts(const Tensor& actual, const Tensor& reference, double negligible) {
  if (actual.type == DataType::kFloat32 && reference.type == DataType::kFloat32)
    return errors_beside_sentinels<float>(actual.as<float>(), reference.as<float>(), reference.shape,
                                          negligible);
  return errors_beside_sentinels<double>(widen(actual).data(), widen(reference).data(), reference.shape,
                                         negligible);
}

Json part_json(const std::optional<Part>& part) {
  return part ? Json::object({{"axis", part->axis}, {"index", part->index}, {"scale", part->scale}}) : Json();
}

}  // namespace samebit::validation
