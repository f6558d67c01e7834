#include <algorithm>
#include <utility>

#include "tools/validate/float64/operators.hpp"
#include "tools/validate/float64/taps.hpp"

namespace samebit::float64 {
namespace {

/// ONNX Runtime holds the weights of an integer interpolation in ten bits.
constexpr double kFixedPointStep = 0x1p-10;

struct Axis {
  int index;
  double input;
  double output;
  /// The scale, as a fraction, so that dividing by it rounds once and a true tie is exact.
  double numerator;
  double denominator;
  /// The region of interest.
  Number start{0};
  Number end{1};

  double scale() const { return numerator / denominator; }
  double shrink(double x) const { return x * denominator / numerator; }
  bool is_whole() const { return start.value == 0 && end.value == 1; }
};

bool is_old(const Call& call) { return call.is("Upsample") || call.opset < 11; }

std::string coordinate_mode(const Call& call) {
  return is_old(call) ? "asymmetric" : call.word("coordinate_transformation_mode", "half_pixel");
}

bool crops(const Call& call) { return coordinate_mode(call) == "tf_crop_and_resize"; }

/// Gives all axes the smallest or the largest of their scales.
void keep_aspect(std::vector<Axis>& axes, bool takes_smallest) {
  const auto by_scale = [](const Axis& a, const Axis& b) { return a.scale() < b.scale(); };
  const auto [smallest, largest] = std::minmax_element(axes.begin(), axes.end(), by_scale);
  const Axis chosen = takes_smallest ? *smallest : *largest;
  for (Axis& axis : axes) {
    axis.numerator = chosen.numerator;
    axis.denominator = chosen.denominator;
    axis.output = std::round(static_cast<float>(static_cast<float>(chosen.scale()) * axis.input));
  }
}

/// The last axis first. Extents are worked out in float32, the type of the scales. The region of interest
/// does not enter into them, as in ONNX's shape inference and its reference implementation.
std::vector<Axis> resized_axes(const Call& call) {
  const bool by_size = call.optional(3) && call[3].count() > 0;
  const onnx::Attribute* listed = call.node.attribute("scales");
  const Array given = listed ? Array(Tensor::list(listed->numbers))
                             : call[is_old(call) ? 1
                                    : by_size    ? 3
                                                 : 2];
  const std::vector<int64_t> named = call.list("axes");
  std::vector<Axis> axes;
  for (int i = 0; i < given.count(); ++i) {
    const int index = resolve_axis(named.empty() ? i : named.at(i), call[0].rank());
    const auto input = static_cast<double>(call[0].shape[index]);
    // Some exporters write a size of -1 for an extent that stays.
    const double value = by_size && given[i].value == -1 ? input : given[i].value;
    Axis axis{index, input, value, value, input};
    if (!by_size)
      axis = {index, input, value == 1 ? input : std::floor(static_cast<float>(input * value)), value, 1};
    if (crops(call) && call.optional(1) && call[1].count() > 0) {
      axis.start = call[1].numbers.at(i);
      axis.end = call[1].numbers.at(given.count() + i);
    }
    axes.push_back(axis);
  }
  const std::string policy = call.word("keep_aspect_ratio_policy", "stretch");
  if (by_size && policy != "stretch") keep_aspect(axes, policy == "not_larger");
  std::sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) { return a.index > b.index; });
  return axes;
}

double uncropped_coordinate(const std::string& mode, const Axis& axis, double position) {
  if (mode == "asymmetric") return axis.shrink(position);
  if (mode == "align_corners") return axis.output > 1 ? position * (axis.input - 1) / (axis.output - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return axis.shrink(position + 0.5);
  if (mode == "pytorch_half_pixel" && axis.output == 1) return 0;
  require(mode.find("half_pixel") != mode.npos, "the mode ", mode, " is not covered");
  const double centred = mode == "half_pixel_symmetric" ? (axis.input - axis.shrink(axis.output)) / 2 : 0;
  return centred + axis.shrink(position + 0.5) - 0.5;
}

Number source_coordinate(const Call& call, const Axis& axis, double position) {
  if (!crops(call)) {
    const std::string mode = coordinate_mode(call);
    const double place = uncropped_coordinate(mode, axis, position);
    // The offset that centres the picture is a difference of numbers as large as the extent.
    return {place, kCoordinateStep * ((mode == "half_pixel_symmetric" ? axis.input : std::abs(place)) + 1)};
  }
  const double last = axis.input - 1;
  const double span = (axis.end.value - axis.start.value) * last;
  const double first = axis.start.value * last;
  const double walked = axis.output > 1 ? position * span / (axis.output - 1) : span / 2;
  return {first + walked, kCoordinateStep * (std::abs(first) + std::abs(walked)) +
                              (axis.start.slack + axis.end.slack) * last};
}

Taps nearest_pixel(const Call& call, const Axis& axis, Number x) {
  const std::string rule =
      is_old(call) ? (axis.scale() < 1 ? "ceil" : "floor") : call.word("nearest_mode", "round_prefer_floor");
  // The specification settles an exact tie. A scale with no exact float may land on either side of an edge.
  const bool is_exact = is_float32(axis.scale()) && axis.is_whole();
  if (2 * x.value == std::floor(2 * x.value) && (is_exact || rule.starts_with("round"))) x.slack = 0;
  return nearest_taps(x, [&](double at) {
    if (rule == "round_prefer_floor") return std::ceil(at - 0.5);
    return rule == "ceil" ? std::ceil(at) : std::floor(rule == "floor" ? at : at + 0.5);
  });
}

/// How one output along an axis comes about.
struct Source {
  Taps taps;
  bool is_outside = false;  ///< Of a crop: it takes the extrapolation value.
  bool is_on_edge = false;  ///< Rounding decides whether it is outside.
};

Source source_of(const Call& call, const Axis& axis, int64_t position) {
  Number x = source_coordinate(call, axis, static_cast<double>(position));
  require(std::isfinite(x.value) && std::isfinite(x.slack), "a coordinate is not finite");
  Source source;
  if (crops(call) && !axis.is_whole()) {
    source.is_outside = x.value < 0 || x.value > axis.input - 1;
    source.is_on_edge = is_near_tie(x, {}) || is_near_tie(x, {axis.input - 1});
    x = {std::clamp(x.value, 0.0, axis.input - 1), std::min(x.slack, axis.input)};
  }
  const Filter filter = filter_of(call.word("mode", "nearest"));
  const double stretch = call.integer("antialias", 0) != 0 ? std::max(1.0, 1 / axis.scale()) : 1;
  source.taps = filter == Filter::kNearest
                    ? nearest_pixel(call, axis, x)
                    : filter_taps(filter, x, call.real("cubic_coeff_a", -0.75), stretch);
  const auto last = static_cast<int64_t>(axis.input) - 1;
  const bool excludes = filter != Filter::kNearest && call.integer("exclude_outside", 0) != 0;
  double total = 0;
  for (Tap& tap : source.taps) {
    if (excludes && (tap.index < 0 || tap.index > last)) tap.weight = 0;
    tap.index = std::clamp<int64_t>(tap.index, 0, last);
    total += tap.weight;
  }
  for (Tap& tap : source.taps) tap.weight /= total;
  return source;
}

/// The specification does not say how an interpolated value becomes an integer. ONNX's reference
/// implementation takes the nearest that the type holds, and ONNX Runtime truncates.
void round_to_integers(Array& y, bool is_lenient) {
  const Bounds bounds = bounds_of(y.type);
  const auto held = [&](double x) { return std::clamp(x, bounds.low, bounds.high); };
  for (Number& x : y.numbers) {
    if (!is_lenient) {
      x = through(x, [&](double value) { return held(std::nearbyint(value)); });
      continue;
    }
    const double low = held(std::min(std::trunc(x.value - x.slack), std::ceil(x.value - x.slack - 0.5)));
    const double high = held(std::max(std::trunc(x.value + x.slack), std::floor(x.value + x.slack + 0.5)));
    x = {(low + high) / 2, (high - low) / 2};
  }
}

/// An antialiasing filter commonly stores integers between its axes, as Pillow's does.
void allow_storing_integers(Array& y) {
  const Bounds bounds = bounds_of(y.type);
  for (Number& x : y.numbers) x = either(x, {std::clamp(x.value, bounds.low, bounds.high), x.slack + 0.5});
}

Arrays resize(const Call& call) {
  const bool blends = filter_of(call.word("mode", "nearest")) != Filter::kNearest;
  const bool blends_integers = blends && !is_float(call[0].type);
  const bool allows_fixed_point = blends_integers && call.rounding.is_lenient;
  const Rounding rounding = blends ? call.rounding : Rounding();
  const Number beyond = call.rounding_for(call[0].type).round({call.real("extrapolation_value", 0)});
  const bool allows_storing = allows_fixed_point && call.integer("antialias", 0) != 0;
  bool is_first = true;
  Array y = call[0];
  for (const Axis& axis : resized_axes(call)) {
    if (axis.numerator == axis.denominator && axis.is_whole()) continue;
    require(axis.output >= 0 && axis.output < 0x1p31 && (axis.input > 0 || axis.output == 0),
            "an extent is out of range");
    if (!std::exchange(is_first, false) && allows_storing) allow_storing_integers(y);
    std::vector<Source> sources(static_cast<size_t>(axis.output));
    for (int64_t o = 0; o < std::ssize(sources); ++o) {
      sources[o] = source_of(call, axis, o);
      for (Tap& tap : sources[o].taps)
        tap.change += allows_fixed_point && tap.weight != 0 ? kFixedPointStep : 0;
    }
    y = along(y, axis.index, std::ssize(sources), [&](Line line, Out out) {
      for (size_t o = 0; o < out.size(); ++o) {
        const Source& source = sources[o];
        const Number inside = interpolate(rounding, source.taps, line.data());
        out[o] = source.is_outside ? beyond : inside;
        if (source.is_on_edge) out[o] = either(out[o], source.is_outside ? inside : beyond);
      }
    });
  }
  if (!blends_integers) return only(crops(call) ? truncated(std::move(y)) : std::move(y));
  round_to_integers(y, call.rounding.is_lenient);
  return only(std::move(y));
}

}  // namespace

void add_resize(Operators& operators) { operators["Resize"] = operators["Upsample"] = resize; }

}  // namespace samebit::float64
