#include <algorithm>

#include "tools/validate/float64/reductions.hpp"
#include "tools/validate/float64/taps.hpp"

namespace samebit::float64 {
namespace {

/// A coordinate that is in doubt by more pixels than this could give any sample.
constexpr double kMostDoubt = 16;

enum class Border { kZeros, kEdge, kMirrorOnCentres, kMirrorOnEdges };

/// The pixel that an index stands for, or -1 for a zero.
int64_t pixel_at(int64_t index, int64_t extent, Border border) {
  if (index >= 0 && index < extent) return index;
  if (border == Border::kZeros) return -1;
  if (border == Border::kEdge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const int64_t repeated = border == Border::kMirrorOnEdges;
  const int64_t period = 2 * (extent - 1 + repeated);
  const int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - phase - repeated;
}

/// The border applies to each tap, as in PyTorch, which the specification refers to. There are no taps where
/// the sample is undefined.
Taps taps_at(Filter filter, Number x, int64_t extent, Border border) {
  // No filter reaches further than two pixels.
  const double beyond = static_cast<double>(extent) + 2;
  if (border == Border::kZeros || border == Border::kEdge) {
    if (x.value - x.slack > beyond) x = {beyond};
    if (x.value + x.slack < -3) x = {-3};
  }
  if (!(x.slack < kMostDoubt && std::abs(x.value) < kExactIntegers)) return {};
  Taps taps = filter == Filter::kNearest ? nearest_taps(x, [](double at) { return std::nearbyint(at); })
                                         : filter_taps(filter, x);
  for (Tap& tap : taps) tap.index = pixel_at(tap.index, extent, border);
  return taps;
}

Number sample(const Rounding& rounding, const Taps& taps, const Number* plane) {
  return taps.empty() ? kUndefined : interpolate(rounding, taps, plane);
}

Arrays grid_sample(const Call& call) {
  const Array& x = call[0];
  const Array& grid = call[1];
  const int axes = x.rank() - 2;
  require(axes > 0 && grid.rank() == x.rank() && grid.shape[0] == x.shape[0] && grid.shape[axes + 1] == axes,
          "the grid does not fit the input");
  const int64_t plane_size = x.shape.part(2, x.rank()).count();
  require(plane_size > 0, "the input has no pixels");
  const bool on_centres = call.integer("align_corners", 0) != 0;
  const std::string padding = call.word("padding_mode", "zeros");
  const Border mirror = on_centres ? Border::kMirrorOnCentres : Border::kMirrorOnEdges;
  const Border border = padding == "zeros" ? Border::kZeros : padding == "border" ? Border::kEdge : mirror;
  const Filter filter = filter_of(call.word("mode", "linear"));
  const Rounding rounding = filter == Filter::kNearest ? call.rounding_for(x.type) : call.rounding;

  Shape shape = x.shape;
  for (int axis = 0; axis < axes; ++axis) shape[axis + 2] = grid.shape[axis + 1];
  Array y(x.type, shape);
  const int64_t points = shape.part(2, shape.rank()).count();
  for (int64_t point = 0; point < x.shape[0] * points; ++point) {
    Taps taps{{0, 1, 0}};
    for (int axis = 0; axis < axes; ++axis) {
      // A point's first coordinate runs along the last axis.
      const Number unit = grid[point * axes + (axes - 1 - axis)];
      const int64_t pixels = x.shape[axis + 2];
      const auto extent = static_cast<double>(pixels);
      const double half = (on_centres ? extent - 1 : extent) / 2;
      Number at{unit.value * half + (extent - 1) / 2,
                (unit.slack + kCoordinateStep * (std::abs(unit.value) + 1)) * half};
      // The specification settles an exact tie.
      const bool is_exact = unit.slack == 0 && is_float32(unit.value + 1) &&
                            is_float32((unit.value + 1) * half) && is_float32(at.value);
      if (filter == Filter::kNearest && is_exact) at.slack = 0;
      taps = cross(taps, taps_at(filter, at, pixels, border), pixels);
    }
    for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
      const int64_t plane = point / points * x.shape[1] + channel;
      y[plane * points + point % points] = sample(rounding, taps, &x[plane * plane_size]);
    }
  }
  return only(truncated(std::move(y)));
}

Arrays affine_grid(const Call& call) {
  const Rounding& r = call.rounding;
  const Array& theta = call[0];
  const Shape size(call[1].integers());
  const int axes = size.rank() - 2;
  require(axes > 0 && theta.rank() == 3 && theta.shape[1] == axes && theta.shape[2] == axes + 1,
          "the matrices do not fit the size");
  const bool on_centres = call.integer("align_corners", 0) != 0;
  Shape shape = size.part(1, size.rank());
  shape[0] = theta.shape[0];
  shape.push_back(axes);
  Array y(theta.type, shape);
  Shape at = Shape::filled(shape.rank(), 0);
  for (int64_t i = 0; i < y.count(); ++i, next_index(at, shape)) {
    const Number* row = &theta[(at[0] * axes + at[axes + 1]) * (axes + 1)];
    y[i] = row[axes];
    for (int column = 0; column < axes; ++column) {
      const auto extent = static_cast<double>(shape[axes - column]);
      const double from_centre = static_cast<double>(at[axes - column]) - (extent - 1) / 2;
      const double unit = from_centre == 0 ? 0 : 2 * from_centre / (on_centres ? extent - 1 : extent);
      y[i] = r.add(y[i], r.multiply(row[column], {unit, r.step}));
    }
  }
  return only(std::move(y));
}

/// One side of a region of interest, in pixels.
struct Side {
  Number start;
  Number bin;
  int64_t pixels;
  /// How many samples cross a bin, and then how many would if its length were rounded otherwise.
  std::vector<int64_t> sample_counts;
};

Side side_of(const Call& call, Number low, Number high, int64_t bins, int64_t pixels) {
  const bool shifts = call.word("coordinate_transformation_mode",
                                call.opset < 16 ? "output_half_pixel" : "half_pixel") == "half_pixel";
  const double scale = call.real("spatial_scale", 1);
  const double start = low.value * scale - (shifts ? 0.5 : 0);
  const double length = std::max((high.value - low.value) * scale, shifts ? -kInfinity : 1);
  const double given_slack = (low.slack + high.slack) * std::abs(scale);
  const double slack = given_slack + kCoordinateStep * (std::abs(start) + std::abs(length) + 1);
  const auto parts = static_cast<double>(bins);
  Side side{{start, slack}, {length / parts, slack / parts}, pixels, {call.integer("sampling_ratio", 0)}};
  if (side.sample_counts[0] > 0) return side;

  require(side.bin.value + side.bin.slack < 0x1p20, "a region is too large");
  const bool is_exact = given_slack == 0 && is_float32(low.value * scale) && is_float32(high.value * scale) &&
                        is_float32(start) && is_float32(start + length) && is_float32(side.bin.value);
  const auto count_for = [](double bin) { return static_cast<int64_t>(std::max(0.0, std::ceil(bin))); };
  side.sample_counts[0] = count_for(side.bin.value);
  for (const double bin : {side.bin.value - side.bin.slack, side.bin.value + side.bin.slack}) {
    if (!is_exact && count_for(bin) != side.sample_counts[0]) side.sample_counts.push_back(count_for(bin));
  }
  return side;
}

/// A sample of a region, along one axis or both.
struct RegionSample {
  Taps taps;
  bool is_outside;  ///< By more than a pixel, so that it counts as zero.
  bool is_on_edge;  ///< Rounding decides whether it is outside.
};

std::vector<RegionSample> samples_across(const Side& side, int64_t bin, int64_t count) {
  const auto extent = static_cast<double>(side.pixels);
  std::vector<RegionSample> samples;
  for (int64_t i = 0; i < count; ++i) {
    const double bins =
        static_cast<double>(bin) + (static_cast<double>(i) + 0.5) / static_cast<double>(count);
    const Number at{side.start.value + bins * side.bin.value, side.start.slack + bins * side.bin.slack};
    samples.push_back({taps_at(Filter::kLinear, {std::clamp(at.value, 0.0, extent - 1), at.slack},
                               side.pixels, Border::kEdge),
                       at.value < -1 || at.value > extent,
                       is_near_tie(at, {-1}) || is_near_tie(at, {extent})});
  }
  return samples;
}

/// The "max" mode of ONNX's reference implementation and tests takes the largest weighted tap, not their sum.
Number largest_tap(const Rounding& rounding, const Taps& taps, const Number* plane) {
  Number best = taps.empty() ? kUndefined : Number{-kInfinity};
  for (const Tap& tap : taps)
    best = larger(best, rounding.multiply({tap.weight, tap.change}, plane[tap.index]));
  return best;
}

/// One bin, for each channel of the picture.
std::vector<Number> pool_bin(const Call& call, int64_t picture, const std::vector<RegionSample>& rows,
                             const std::vector<RegionSample>& columns) {
  const Array& x = call[0];
  const bool is_max = call.word("mode", "avg") == "max";
  std::vector<RegionSample> samples;
  for (const RegionSample& row : rows) {
    for (const RegionSample& column : columns) {
      samples.push_back({cross(row.taps, column.taps, x.shape[3]), row.is_outside || column.is_outside,
                         row.is_on_edge || column.is_on_edge});
    }
  }
  std::vector<Number> pooled(x.shape[1]);
  std::vector<Number> values;
  for (int64_t channel = 0; channel < x.shape[1] && !samples.empty(); ++channel) {
    const Number* plane = &x[(picture * x.shape[1] + channel) * x.shape[2] * x.shape[3]];
    values.clear();
    for (const RegionSample& each : samples) {
      const Number inside = (is_max ? largest_tap : sample)(call.rounding, each.taps, plane);
      const Number value = each.is_outside ? Number() : inside;
      values.push_back(each.is_on_edge ? either(value, each.is_outside ? inside : Number()) : value);
    }
    pooled[channel] = is_max ? largest(values) : mean(call.rounding, values);
  }
  return pooled;
}

Arrays roi_align(const Call& call) {
  const Array& x = call[0];
  const std::vector<int64_t> pictures = call[2].integers();
  require(x.rank() == 4 && x.shape[2] * x.shape[3] > 0 && call[1].count() == 4 * std::ssize(pictures),
          "it needs pictures, and four numbers for each region");
  const int64_t height = call.integer("output_height", 1);
  const int64_t width = call.integer("output_width", 1);
  Array y(x.type, {std::ssize(pictures), x.shape[1], height, width});
  for (int64_t region = 0; region < y.shape[0]; ++region) {
    require(pictures[region] >= 0 && pictures[region] < x.shape[0], "a batch index is out of range");
    const Number* box = &call[1][4 * region];
    const Side across = side_of(call, box[0], box[2], width, x.shape[3]);
    const Side down = side_of(call, box[1], box[3], height, x.shape[2]);
    for (int64_t bin = 0; bin < height * width; ++bin) {
      bool is_first = true;
      for (const int64_t rows : down.sample_counts) {
        for (const int64_t columns : across.sample_counts) {
          const std::vector<Number> pooled =
              pool_bin(call, pictures[region], samples_across(down, bin / width, rows),
                       samples_across(across, bin % width, columns));
          for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
            Number& result = y[(region * x.shape[1] + channel) * height * width + bin];
            result = is_first ? pooled[channel] : either(result, pooled[channel]);
          }
          is_first = false;
        }
      }
    }
  }
  return only(std::move(y));
}

/// The samples that a deformable convolution weighs, for one picture: [pixel, channel, tap].
Array deformed_samples(const Call& call, int64_t picture, const std::vector<Window>& windows,
                       const Shape& map) {
  const Array& x = call[0];
  const int axes = map.rank();
  const Shape kernel = call[1].shape.part(2, call[1].rank());
  const int64_t groups = call.integer("offset_group", 1);
  const int64_t channels = x.shape[1];
  const int64_t pixels = map.count();
  const int64_t taps = kernel.count();
  const int64_t plane_size = x.shape.part(2, x.rank()).count();
  require(groups > 0 && channels % groups == 0, "the offset groups do not divide the channels");
  Array samples(x.type, {pixels, channels, taps});
  Shape position = Shape::filled(axes, 0);
  Shape in_kernel = position;
  for (int64_t pixel = 0; pixel < pixels; ++pixel, next_index(position, map)) {
    for (int64_t entry = 0; entry < groups * taps; ++entry, next_index(in_kernel, kernel)) {
      const int64_t field = picture * groups * taps + entry;
      Taps corners{{0, 1, 0}};
      for (int axis = 0; axis < axes; ++axis) {
        const Window& w = windows[axis];
        const Number offset = call[2].numbers.at((field * axes + axis) * pixels + pixel);
        const double at = static_cast<double>(w.place(position[axis], in_kernel[axis])) + offset.value;
        corners = cross(corners,
                        taps_at(Filter::kLinear, {at, offset.slack + kCoordinateStep * (std::abs(at) + 1)},
                                w.input, Border::kZeros),
                        w.input);
      }
      const Number mask = call.optional(4) ? call[4].numbers.at(field * pixels + pixel) : Number{1};
      for (int64_t member = 0; member < channels / groups; ++member) {
        const int64_t channel = entry / taps * (channels / groups) + member;
        const Number* plane = x.numbers.data() + (picture * channels + channel) * plane_size;
        samples[(pixel * channels + channel) * taps + entry % taps] =
            call.rounding.multiply(sample(call.rounding, corners, plane), mask);
      }
    }
  }
  return samples;
}

Arrays deform_conv(const Call& call) {
  const Array& weights = call[1];
  const int64_t groups = call.integer("group", 1);
  require(weights.rank() > 2 && groups > 0, "it needs a kernel and groups");
  const std::vector<Window> windows = windows_of(call, weights.shape.part(2, weights.rank()));
  const int64_t maps = weights.shape[0];
  const int64_t depth = weights.shape.part(1, weights.rank()).count();
  Shape shape{call[0].shape[0], maps};
  for (const Window& window : windows) shape.push_back(window.output);
  Array y(call[0].type, shape);
  const Shape map = shape.part(2, shape.rank());
  const int64_t pixels = map.count();
  const Array filters = transposed(reshaped(weights, {groups, maps / groups, depth}), {0, 2, 1});
  for (int64_t picture = 0; picture < shape[0]; ++picture) {
    const Array samples = transposed(
        reshaped(deformed_samples(call, picture, windows, map), {pixels, groups, depth}), {1, 0, 2});
    const Array sums = transposed(matmul(call.rounding, samples, filters), {0, 2, 1});
    for (int64_t i = 0; i < sums.count(); ++i) {
      y[picture * sums.count() + i] =
          call.rounding.add(sums[i], call.optional(3) ? call[3].numbers.at(i / pixels) : Number());
    }
  }
  return only(std::move(y));
}

}  // namespace

void add_sampling(Operators& operators) {
  operators["AffineGrid"] = affine_grid;
  operators["DeformConv"] = deform_conv;
  operators["GridSample"] = grid_sample;
  operators["RoiAlign"] = roi_align;
}

}  // namespace samebit::float64
