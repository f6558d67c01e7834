#include "tools/validate/float64/taps.hpp"

#include <algorithm>

namespace samebit::float64 {
namespace {

/// Keys's kernel for kCubic, and the triangle for kLinear.
double filter_weight(Filter filter, double distance, double a) {
  const double d = std::abs(distance);
  if (filter == Filter::kLinear) return std::max(0.0, 1 - d);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

}  // namespace

Filter filter_of(const std::string& mode) {
  return mode.ends_with("linear")  ? Filter::kLinear
         : mode.ends_with("cubic") ? Filter::kCubic
                                   : Filter::kNearest;
}

Taps filter_taps(Filter filter, Number x, double a, double stretch) {
  const double radius = (filter == Filter::kCubic ? 2 : 1) * stretch + x.slack;
  Taps taps;
  for (auto i = static_cast<int64_t>(std::floor(x.value - radius)) + 1;
       static_cast<double>(i) < x.value + radius; ++i) {
    taps.push_back({i, filter_weight(filter, (static_cast<double>(i) - x.value) / stretch, a), 2 * x.slack});
  }
  return taps;
}

Taps cross(const Taps& outer, const Taps& inner, int64_t extent) {
  Taps taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) {
      const int64_t index = a.index < 0 || b.index < 0 ? -1 : a.index * extent + b.index;
      taps.push_back({index, a.weight * b.weight,
                      a.change * (std::abs(b.weight) + b.change) + b.change * std::abs(a.weight)});
    }
  }
  return taps;
}

Number interpolate(const Rounding& rounding, const Taps& taps, const Number* line) {
  const auto at = [&](const Tap& tap) { return tap.index < 0 ? Number() : line[tap.index]; };
  Number y;
  for (const Tap& tap : taps) {
    if (tap.weight == 0) continue;
    y.value += tap.weight * at(tap).value;
    y.slack += std::abs(tap.weight) * at(tap).slack;
  }
  for (const Tap& tap : taps) {
    y.slack += tap.change * (std::abs(at(tap).value - y.value) + at(tap).slack) +
               rounding.step * std::abs(at(tap).value);
  }
  return y;
}

}  // namespace samebit::float64
