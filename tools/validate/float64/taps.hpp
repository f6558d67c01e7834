#pragma once

#include <string>
#include <vector>

#include "tools/validate/float64/array.hpp"

/// Interpolation as weighted taps, with what the rounding of a coordinate can do to them.
namespace samebit::float64 {

/// Coordinates are worked out in float32 at every precision, in a few operations.
inline constexpr double kCoordinateStep = 0x1p-21;

struct Tap {
  int64_t index;  ///< Negative for a zero beyond the border.
  double weight;
  double change;  ///< The most that the weight moves when the coordinate is rounded.
};
using Taps = std::vector<Tap>;

enum class Filter { kNearest, kLinear, kCubic };

Filter filter_of(const std::string& mode);

/// The taps around `x`, with indices that may lie outside. `a` is the cubic filter's coefficient, and
/// `stretch` widens the filter.
Taps filter_taps(Filter filter, Number x, double a = -0.75, double stretch = 1);

/// The tap that `choose` gives, and those that it would give if the coordinate were rounded otherwise.
template <class Choose>
Taps nearest_taps(Number x, const Choose& choose) {
  Taps taps{{static_cast<int64_t>(choose(x.value)), 1, 0}};
  for (const double moved : {x.value - x.slack, x.value + x.slack}) {
    const auto index = static_cast<int64_t>(choose(moved));
    if (index != taps[0].index) taps.push_back({index, 0, 1});
  }
  return taps;
}

/// The taps over one more axis, which has `extent` and varies fastest.
Taps cross(const Taps& outer, const Taps& inner, int64_t extent);

Number interpolate(const Rounding& rounding, const Taps& taps, const Number* line);

}  // namespace samebit::float64
