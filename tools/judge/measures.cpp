#include "tools/judge/measures.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "runtime/base/failure.hpp"
#include "tools/judge/widen.hpp"
#include "tools/text/table.hpp"

namespace samebit::validation {
namespace {

constexpr double kNegligible = 1e-6;

/// A tensor as rows that run along one axis.
struct Rows {
  std::vector<double> elements;
  int64_t length;
  int64_t step;

  Rows(const Tensor& tensor, int axis)
      : elements(widen(tensor)), length(tensor.shape[axis]), step(tensor.shape.strides()[axis]) {}
  int64_t count() const { return elements.empty() ? 0 : std::ssize(elements) / length; }
  double at(int64_t row, int64_t i) const { return elements[(row / step * length + i) * step + row % step]; }
  int64_t best(int64_t row) const {
    const double* first = &elements[row / step * length * step + row % step];
    int64_t found = 0;
    for (int64_t i = 1; i < length; ++i) found = first[i * step] > first[found * step] ? i : found;
    return found;
  }
  std::vector<int64_t> top(int64_t row) const {
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    const auto score = [&](int64_t i) { return std::isnan(at(row, i)) ? -kInfinity : at(row, i); };
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return score(a) > score(b); });
    order.resize(std::min<int64_t>(length, kTopClasses));
    return order;
  }
};

double largest_finite(const std::vector<double>& elements) {
  double largest = 0;
  for (const double x : elements) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  return largest;
}

Measures unlike() { return {.error = kInfinity, .absolute = kInfinity, .relative = kInfinity, .cosine = 0}; }

template <class T>
Measures measure_numbers(const T* ours, const T* theirs, int64_t count) {
  Measures result;
  double scale = 0;
  double product = 0;
  double our_squares = 0;
  double their_squares = 0;
  double difference_squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double a = ours[i];
    const double b = theirs[i];
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      return unlike();
    }
    result.absolute = std::max(result.absolute, std::abs(a - b));
    scale = std::max(scale, std::abs(b));
    product += a * b;
    our_squares += a * a;
    their_squares += b * b;
    difference_squares += (a - b) * (a - b);
  }
  if (result.absolute > kNegligible) result.error = result.absolute / scale;
  if (difference_squares > 0) {
    result.relative = std::sqrt(difference_squares / their_squares);
    result.cosine = product == 0 ? 0 : product / std::sqrt(our_squares) / std::sqrt(their_squares);
  }
  return result;
}

Measures measure_numbers(const Tensor& actual, const Tensor& reference) {
  if (actual.shape != reference.shape) return unlike();
  if (actual.type == DataType::kFloat32 && reference.type == DataType::kFloat32) {
    return measure_numbers(actual.as<float>(), reference.as<float>(), actual.count());
  }
  return measure_numbers(widen(actual).data(), widen(reference).data(), actual.count());
}

std::optional<int64_t> count_near_ties(const std::vector<int64_t>& ours, const std::vector<int64_t>& theirs,
                                       const Tensor& scores, const Reading& reading) {
  if (ours == theirs) return 0;
  if (!scores) return std::nullopt;
  const Rows rows(scores, resolve_axis(reading.axis, scores.shape.rank()));
  const bool is_mask = reading.kind == Kind::kMask;
  if (!is_mask && rows.count() != std::ssize(ours)) return std::nullopt;
  const double near = kTieMargin * largest_finite(rows.elements);
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    if (ours[i] == theirs[i]) continue;
    if (is_mask) {
      count += std::abs(rows.elements[i] - reading.threshold) <= near;
    } else if (std::min(ours[i], theirs[i]) >= 0 && std::max(ours[i], theirs[i]) < rows.length) {
      count += std::abs(rows.at(i, ours[i]) - rows.at(i, theirs[i])) <= near;
    }
  }
  return count;
}

void measure_choices(const Tensor& actual, const Tensor& reference, const Reading& reading,
                     const Tensor& scores, Measures& result) {
  const std::vector<int64_t> theirs = labels_of(reference, reading);
  if (theirs.empty()) return;
  result.choices = result.changed = std::ssize(theirs);
  if (actual.shape != reference.shape) return;
  const std::vector<int64_t> ours = labels_of(actual, reading);
  for (size_t i = 0; i < ours.size(); ++i) {
    result.changed -= ours[i] == theirs[i];
    if (reading.kind == Kind::kClasses) continue;
    Overlap& overlap = result.overlaps[theirs[i]];
    ++overlap.either;
    ++(ours[i] == theirs[i] ? overlap.both : result.overlaps[ours[i]].either);
  }
  result.near_ties =
      count_near_ties(ours, theirs, reading.kind == Kind::kLabels ? scores : reference, reading);
  if (reading.kind != Kind::kClasses) return;
  const Rows our_rows(actual, reading.axis);
  const Rows their_rows(reference, reading.axis);
  for (int64_t row = 0; row < our_rows.count(); ++row) {
    const std::vector<int64_t> top = our_rows.top(row);
    for (const int64_t label : their_rows.top(row))
      result.top_kept += std::count(top.begin(), top.end(), label);
    result.top_classes += std::ssize(top);
  }
}

std::vector<Point> heatmap_peaks(const Tensor& tensor, int axis, const std::optional<Size>& picture) {
  const Shape& shape = tensor.shape;
  const Size map = axis == 1 ? Size{shape[2], shape[3]} : Size{shape[1], shape[2]};
  const Size size = picture.value_or(map);
  Tensor flat = tensor;
  const int64_t cells = map.height * map.width;
  flat.shape = axis == 1 ? Shape{shape[0], shape[1], cells} : Shape{shape[0], cells, shape[3]};
  const Rows rows(flat, axis == 1 ? 2 : 1);
  const auto centre = [](int64_t cell, int64_t pixels, int64_t count) {
    return (static_cast<double>(cell) + 0.5) * static_cast<double>(pixels) / static_cast<double>(count);
  };
  std::vector<Point> points;
  for (int64_t row = 0; row < rows.count(); ++row) {
    const int64_t peak = rows.best(row);
    points.push_back(
        {centre(peak % map.width, size.width, map.width), centre(peak / map.width, size.height, map.height)});
  }
  return points;
}

}  // namespace

double error_of(const Tensor& actual, const Tensor& reference) {
  return measure_numbers(actual, reference).error;
}

double Measures::agreement() const {
  return choices == 0 ? 1 : 1 - static_cast<double>(changed) / static_cast<double>(choices);
}

void Measures::add(const Measures& other) {
  if (other.error > error) part = other.part;
  error = std::max(error, other.error);
  part_relative = std::max(part_relative, other.part_relative);
  absolute = std::max(absolute, other.absolute);
  relative = std::max(relative, other.relative);
  cosine = std::min(cosine, other.cosine);
  const bool ties_known = other.near_ties && (near_ties || choices == 0);
  near_ties = ties_known ? std::optional(near_ties.value_or(0) + *other.near_ties) : std::nullopt;
  choices += other.choices;
  changed += other.changed;
  for (const auto& [label, overlap] : other.overlaps) {
    overlaps[label].both += overlap.both;
    overlaps[label].either += overlap.either;
  }
  top_classes += other.top_classes;
  top_kept += other.top_kept;
  keypoints += other.keypoints;
  shift = std::max(shift, other.shift);
  total_shift += other.total_shift;
}

Measures measure(const Tensor& actual, const Tensor& reference, const Reading& reading,
                 const std::optional<Size>& picture, const Tensor& scores) {
  Measures result = measure_numbers(actual, reference);
  result.part_relative = result.relative;
  if (result.error > 0 && std::isfinite(result.error) && reading.kind != Kind::kLabels) {
    const PartErrors parts = errors_of_parts(actual, reference, kNegligible);
    if (parts.error > result.error) result.part = parts.part;
    result.error = std::max(result.error, parts.error);
    result.part_relative = std::max(result.relative, parts.relative);
  }
  measure_choices(actual, reference, reading, scores, result);
  const std::vector<Point> theirs = keypoints_of(reference, reading, picture);
  const bool comparable = actual.shape == reference.shape;
  const std::vector<Point> ours = comparable ? keypoints_of(actual, reading, picture) : theirs;
  result.keypoints = std::ssize(theirs);
  for (size_t i = 0; i < theirs.size(); ++i) {
    double shift = std::hypot(ours[i].x - theirs[i].x, ours[i].y - theirs[i].y);
    if (!comparable || std::isnan(shift)) shift = kInfinity;
    result.shift = std::max(result.shift, shift);
    result.total_shift += shift;
  }
  return result;
}

std::vector<int64_t> labels_of(const Tensor& tensor, const Reading& reading) {
  std::vector<int64_t> labels;
  if (reading.kind == Kind::kLabels) {
    for (const double x : widen(tensor))
      labels.push_back(std::abs(x) < 0x1p62 ? static_cast<int64_t>(x) : -1);
  } else if (reading.kind == Kind::kMask) {
    for (const double x : widen(tensor)) labels.push_back(x > reading.threshold);
  } else if ((reading.kind == Kind::kClasses || reading.kind == Kind::kLogits) &&
             reading.axis < tensor.shape.rank()) {
    const Rows rows(tensor, reading.axis);
    for (int64_t row = 0; row < rows.count(); ++row) labels.push_back(rows.best(row));
  }
  return labels;
}

std::vector<Point> keypoints_of(const Tensor& tensor, const Reading& reading,
                                const std::optional<Size>& picture) {
  if (reading.kind == Kind::kHeatmaps && tensor.shape.rank() == 4) {
    return heatmap_peaks(tensor, reading.axis, picture);
  }
  std::vector<Point> points;
  if (reading.kind == Kind::kSimcc && reading.axis < tensor.shape.rank()) {
    const Rows rows(tensor, reading.axis);
    const int64_t pixels = !picture ? rows.length : reading.vertical ? picture->height : picture->width;
    for (int64_t row = 0; row < rows.count(); ++row) {
      const double place = static_cast<double>(rows.best(row) * pixels) / static_cast<double>(rows.length);
      points.push_back(reading.vertical ? Point{0, place} : Point{place, 0});
    }
  } else if (reading.kind == Kind::kCoordinates) {
    const Size unit = reading.in_pixels ? Size{1, 1} : picture.value_or(Size{1, 1});
    const std::vector<double> elements = widen(tensor);
    for (size_t i = 0; i + 1 < elements.size(); i += reading.point_size) {
      points.push_back({elements[i] * static_cast<double>(unit.width),
                        elements[i + 1] * static_cast<double>(unit.height)});
    }
  }
  return points;
}

std::string describe(const Part& part) {
  return text("at index ", part.index, " of axis ", part.axis, ", where the scale is ",
              format_error(part.scale));
}

std::string format_error(double error) {
  if (error >= 10 && error < 1e6) return format_fixed(error, 0);
  std::array<char, 32> digits{};
  const bool is_small = error > 0 && error < 0.01;
  const auto end =
      std::to_chars(digits.data(), digits.data() + digits.size(), error,
                    is_small ? std::chars_format::scientific : std::chars_format::general, is_small ? 1 : 2);
  return {digits.data(), end.ptr};
}

std::string format_share(double share) {
  if (share >= 1) return "100%";
  const int decimals = std::clamp(static_cast<int>(-std::log10(1 - share)), 1, 8);
  return format_fixed(share * 100, decimals) + "%";
}

}  // namespace samebit::validation
