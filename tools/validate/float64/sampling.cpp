#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// Coordinates are worked out in float32 at every precision, in a few operations.
constexpr double kCoordinateStep = 0x1p-21;

struct Tap {
  int64_t index;  ///< Negative for a zero beyond the border.
  double weight;
  double change;  ///< The most that the weight moves when the coordinate is rounded.
};
using Taps = std::vector<Tap>;

enum class Filter { kNearest, kLinear, kCubic };

Filter filter_of(const std::string& mode) {
  return mode.ends_with("linear")  ? Filter::kLinear
         : mode.ends_with("cubic") ? Filter::kCubic
                                   : Filter::kNearest;
}

/// Keys's kernel for kCubic, and the triangle for kLinear.
double filter_weight(Filter filter, double distance, double a) {
  const double d = std::abs(distance);
  if (filter == Filter::kLinear) return std::max(0.0, 1 - d);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/// The taps around `x`, with indices that may lie outside. `stretch` widens the filter.
Taps filter_taps(Filter filter, Number x, double a, double stretch) {
  const double radius = (filter == Filter::kCubic ? 2 : 1) * stretch + x.slack;
  Taps taps;
  for (auto i = static_cast<int64_t>(std::floor(x.value - radius)) + 1;
       static_cast<double>(i) < x.value + radius; ++i) {
    taps.push_back({i, filter_weight(filter, (static_cast<double>(i) - x.value) / stretch, a), 2 * x.slack});
  }
  return taps;
}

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

Number interpolate(const Rounding& rounding, const Taps& taps, const Number* line) {
  const auto at = [&](const Tap& tap) { return tap.index < 0 ? Number() : line[tap.index]; };
  Number y;
  for (const Tap& tap : taps) {
    if (tap.weight == 0) continue;
    y.value += tap.weight * at(tap).value;
    y.slack += std::abs(tap.weight) * at(tap).slack;
  }
  for (const Tap& tap : taps) {
    y.slack += tap.change * std::abs(at(tap).value - y.value) + rounding.step * std::abs(at(tap).value);
  }
  return y;
}

struct Axis {
  double input;
  double output;
  double scale;  ///< Output over input.
  bool by_size;
};

double source_coordinate(const std::string& mode, const Axis& axis, double position) {
  // From sizes the quotient is rounded once, so that a true tie is exact.
  const auto shrink = [&](double x) { return axis.by_size ? x * axis.input / axis.output : x / axis.scale; };
  if (mode == "asymmetric") return shrink(position);
  if (mode == "align_corners") return axis.output > 1 ? position * (axis.input - 1) / (axis.output - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return shrink(position + 0.5);
  if (mode == "pytorch_half_pixel" && axis.output == 1) return 0;
  require(mode.find("half_pixel") != mode.npos, "the mode ", mode, " is not covered");
  const double centred = mode == "half_pixel_symmetric" ? (axis.input - shrink(axis.output)) / 2 : 0;
  return centred + shrink(position + 0.5) - 0.5;
}

Taps resize_taps(const Call& call, const Axis& axis, int64_t position) {
  const bool is_old = call.is("Upsample") || call.opset < 11;
  const std::string mode = is_old ? "asymmetric" : call.word("coordinate_transformation_mode", "half_pixel");
  const double place = source_coordinate(mode, axis, static_cast<double>(position));
  Number x{place, kCoordinateStep * (std::abs(place) + 1)};
  const Filter filter = filter_of(call.word("mode", "nearest"));
  Taps taps;
  if (filter == Filter::kNearest) {
    const std::string rule =
        is_old ? (axis.scale < 1 ? "ceil" : "floor") : call.word("nearest_mode", "round_prefer_floor");
    // The specification settles an exact tie. A scale with no exact float may land on either side of an edge.
    const bool exact_scale = static_cast<float>(axis.scale) == axis.scale;
    if (2 * place == std::floor(2 * place) && (exact_scale || rule.starts_with("round"))) x.slack = 0;
    taps = nearest_taps(x, [&](double at) {
      if (rule == "round_prefer_floor") return std::ceil(at - 0.5);
      return rule == "ceil" ? std::ceil(at) : std::floor(rule == "floor" ? at : at + 0.5);
    });
  } else {
    const double stretch = call.integer("antialias", 0) != 0 ? std::max(1.0, 1 / axis.scale) : 1;
    taps = filter_taps(filter, x, call.real("cubic_coeff_a", -0.75), stretch);
  }
  const auto last = static_cast<int64_t>(axis.input) - 1;
  const bool excludes = filter != Filter::kNearest && call.integer("exclude_outside", 0) != 0;
  double total = 0;
  for (Tap& tap : taps) {
    if (excludes && (tap.index < 0 || tap.index > last)) tap.weight = 0;
    tap.index = std::clamp<int64_t>(tap.index, 0, last);
    total += tap.weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

Arrays resize(const Call& call) {
  require(call.word("keep_aspect_ratio_policy", "stretch") == "stretch", "keeping the aspect is not covered");
  const bool by_size = call.optional(3) && call[3].count() > 0;
  const onnx::Attribute* listed = call.node.attribute("scales");
  const Array given = listed ? Array(Tensor::list(listed->numbers))
                             : call[by_size                   ? 3
                                    : call.inputs.size() == 2 ? 1
                                                              : 2];
  const std::vector<int64_t> axes = call.list("axes", call.inputs.size());
  const bool blends = filter_of(call.word("mode", "nearest")) != Filter::kNearest;
  require(!blends || is_float(call[0].type), "blending integers is not covered");
  require(call[0].count() > 0, "an empty input is not covered");
  const Rounding rounding = blends ? call.rounding : Rounding();
  Array y = call[0];
  for (int i = 0; i < given.count(); ++i) {
    const int index = resolve_axis(axes.empty() ? i : axes.at(i), y.rank());
    const auto input = static_cast<double>(y.shape[index]);
    const double value = given[i].value;
    // Some exporters write a size of -1 for an extent that stays.
    if (by_size ? value == input || value == -1 : value == 1) continue;
    const double output = by_size ? value : std::floor(static_cast<float>(input * value));
    require(output >= 0 && output < 0x1p31, "an extent is out of range");
    const Axis axis{input, output, by_size ? output / input : value, by_size};
    std::vector<Taps> taps(static_cast<size_t>(output));
    for (int64_t o = 0; o < std::ssize(taps); ++o) taps[o] = resize_taps(call, axis, o);
    y = along(y, index, std::ssize(taps), [&](Line line, std::span<Number> out) {
      for (size_t o = 0; o < out.size(); ++o) out[o] = interpolate(rounding, taps[o], line.data());
    });
  }
  return only(std::move(y));
}

/// Folds `x` back between the centres of the outermost pixels, or between their outer edges.
double reflect(double x, double extent, bool corners) {
  const double low = corners ? 0 : -0.5;
  const double span = corners ? extent - 1 : extent;
  if (span == 0) return 0;
  const double phase = std::fmod(std::abs(x - low), 2 * span);
  return low + (phase > span ? 2 * span - phase : phase);
}

Taps grid_taps(const Call& call, Number grid, int64_t pixels) {
  require(std::abs(grid.value) < 1e6 && grid.slack < 1, "a grid so far out is not covered");
  const auto extent = static_cast<double>(pixels);
  const bool corners = call.integer("align_corners", 0) != 0;
  const std::string padding = call.word("padding_mode", "zeros");
  const Filter filter = filter_of(call.word("mode", "linear"));
  require(filter != Filter::kCubic || padding == "zeros", "cubic sampling of a border is not covered");
  const double half = (corners ? extent - 1 : extent) / 2;
  Number x{grid.value * half + (extent - 1) / 2,
           (grid.slack + kCoordinateStep * (std::abs(grid.value) + 1)) * half};
  if (padding == "reflection") x.value = reflect(x.value, extent, corners);
  Taps taps = filter == Filter::kNearest ? nearest_taps(x, [](double at) { return std::nearbyint(at); })
                                         : filter_taps(filter, x, -0.75, 1);
  for (Tap& tap : taps) {
    const int64_t inside = std::clamp<int64_t>(tap.index, 0, pixels - 1);
    tap.index = padding == "zeros" && inside != tap.index ? -1 : inside;
  }
  return taps;
}

Arrays grid_sample(const Call& call) {
  const Array& x = call[0];
  const Array& grid = call[1];
  require(
      x.rank() == 4 && grid.rank() == 4 && grid.shape[0] == x.shape[0] && grid.shape[3] == 2 && x.count() > 0,
      "only pictures are covered");
  Array y(x.type, {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]});
  const int64_t points = grid.shape[1] * grid.shape[2];
  for (int64_t point = 0; point < x.shape[0] * points; ++point) {
    Taps taps;
    const Taps columns = grid_taps(call, grid[2 * point], x.shape[3]);
    for (const Tap& row : grid_taps(call, grid[2 * point + 1], x.shape[2])) {
      for (const Tap& column : columns) {
        const int64_t index = row.index < 0 || column.index < 0 ? -1 : row.index * x.shape[3] + column.index;
        taps.push_back({index, row.weight * column.weight, row.change + column.change});
      }
    }
    for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
      const int64_t plane = point / points * x.shape[1] + channel;
      y[plane * points + point % points] =
          interpolate(call.rounding, taps, &x[plane * x.shape[2] * x.shape[3]]);
    }
  }
  return only(std::move(y));
}

}  // namespace

void add_sampling(Operators& operators) {
  operators["Resize"] = operators["Upsample"] = resize;
  operators["GridSample"] = grid_sample;
}

}  // namespace samebit::float64
