#include "runtime/vision/axis.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/platform/float_mode.hpp"

namespace samebit {
namespace frames {
namespace {

Range part_within(int64_t start, int64_t length, int64_t extent) {
  const auto bounded = [extent](int64_t x) { return std::max<int64_t>(0, std::min(x, extent)); };
  return {bounded(start), bounded(start + length)};
}

Axis make_axis(int frame, int input, int region, int region_length, int placed, int placed_length) {
  const double scale = region_length;
  const double divisor = placed_length;
  return {frame, input, Line{scale, region * divisor - placed * scale, divisor},
          part_within(region, region_length, frame), part_within(placed, placed_length, input)};
}

/// A filter at one output. Distances are in source pixels.
class Footprint {
 public:
  Footprint(double centre, double step, Range source, Filter filter) : filter_(filter) {
    const auto low = static_cast<double>(source.begin);
    const auto high = static_cast<double>(source.end);
    reach_ = filter == Filter::kArea        ? step / 2 + 0.5
             : filter == Filter::kAntialias ? std::max(step, 1.0)
                                            : 1;
    centre_ = filter == Filter::kLinear ? std::clamp(centre, low + 0.5, high - 0.5) : centre;
    if (filter == Filter::kNearest) centre_ = std::clamp(std::floor(centre), low, high - 1) + 0.5;
    // Those whose centres are less than the reach away.
    pixels = {static_cast<int64_t>(std::max(low, std::floor(centre_ - reach_ + 0.5))),
              static_cast<int64_t>(std::min(high, std::ceil(centre_ + reach_ - 0.5)))};
  }

  /// A triangle, or for areas the length that the pixel shares with the output.
  double weight(int64_t pixel) const {
    const double inside = std::max(0.0, reach_ - std::abs(static_cast<double>(pixel) + 0.5 - centre_));
    return filter_ == Filter::kArea ? std::min({inside, 1.0, 2 * reach_ - 1}) : inside;
  }

  Range pixels;

 private:
  Filter filter_;
  double centre_;
  double reach_;
};

/// The volatiles keep the arithmetic inside the scope of the mode.
Point map_point(const Mapping& mapping, Point point, bool to_frame) {
  const DefaultFloatMode mode;
  const auto map = [&](const Axis& axis, const volatile float& position) {
    const auto mapped = static_cast<float>((to_frame ? axis.to_frame : axis.to_frame.inverse()).at(position));
    return std::isnan(mapped) ? __builtin_nanf("") : mapped;
  };
  const volatile float x = map(Axis::across(mapping), point.x);
  const volatile float y = map(Axis::down(mapping), point.y);
  return {x, y};
}

}  // namespace

Axis Axis::across(const Mapping& m) {
  return make_axis(m.frame_width, m.input_width, m.region.x, m.region.width, m.placed.x, m.placed.width);
}

Axis Axis::down(const Mapping& m) {
  return make_axis(m.frame_height, m.input_height, m.region.y, m.region.height, m.placed.y, m.placed.height);
}

Range pixels_within(const Line& line, int64_t count, Range target) {
  Range found{0, count};
  while (found.size() > 0 && line.at_centre(found.begin) < static_cast<double>(target.begin)) ++found.begin;
  while (found.size() > 0 && line.at_centre(found.end - 1) >= static_cast<double>(target.end)) --found.end;
  return found;
}

kernels::Taps make_taps(const Line& line, Range outputs, Range source, Filter filter, int least,
                        Buffer& memory) {
  const auto footprint = [&](int64_t i) {
    return Footprint(line.at_centre(outputs.begin + i), line.scale / line.divisor, source, filter);
  };
  const int64_t width = outputs.size();
  int64_t count = least;
  for (int64_t i = 0; i < width; ++i) count = std::max(count, footprint(i).pixels.size());

  const int64_t pitch = (width + kernels::kFrameLanes - 1) / kernels::kFrameLanes * kernels::kFrameLanes;
  std::byte* const bytes = memory.take<std::byte>(count * pitch * 8);
  auto* const indices = reinterpret_cast<int32_t*>(bytes);
  auto* const weights = reinterpret_cast<float*>(bytes + count * pitch * 4);
  for (int64_t i = 0; i < pitch; ++i) {
    const Footprint taps = footprint(std::min(i, width - 1));
    double total = 0;
    for (int64_t pixel = taps.pixels.begin; pixel < taps.pixels.end; ++pixel) total += taps.weight(pixel);
    for (int64_t tap = 0; tap < count; ++tap) {
      const int64_t pixel = taps.pixels.begin + tap;
      indices[tap * pitch + i] = static_cast<int32_t>(std::min(pixel, taps.pixels.end - 1));
      weights[tap * pitch + i] = pixel < taps.pixels.end ? static_cast<float>(taps.weight(pixel) / total) : 0;
    }
  }
  return {indices, weights, static_cast<int>(count), width, pitch};
}

}  // namespace frames

Point Mapping::to_frame(Point in_input) const { return frames::map_point(*this, in_input, true); }

Point Mapping::to_input(Point in_frame) const { return frames::map_point(*this, in_frame, false); }

}  // namespace samebit
