// Keypoints from heatmaps, offsets, SimCC bins and coordinates. This is scalar code in double precision, over
// the project's own exp and log.
#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/primitives/double_math.hpp"
#include "runtime/vision/decoder_state.hpp"

namespace samebit {

using namespace frames;

namespace {

using Keypoints = std::span<const Keypoint>;

using double_math::sigmoid;

/// The scores of one keypoint's cells or bins, and the first of the highest. A NaN is never that.
struct Peak {
  Peak(const float* first, int64_t count, int64_t stride, Activation how)
      : cells(first), step(stride), activation(how) {
    float best = -std::numeric_limits<float>::infinity();
    for (int64_t i = 0; i < count; ++i) {
      if (cells[i * step] > best) {
        best = cells[i * step];
        index = i;
      }
    }
    score = activation == Activation::kSigmoid ? sigmoid(at(0)) : at(0);
    if (activation != Activation::kSoftmax) return;
    double sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += double_math::exp(cells[i * step] - score);
    score = 1 / sum;
  }

  double at(int64_t distance) const { return cells[(index + distance) * step]; }

  /// The position along an axis of `extent` cells, on which the peak is number `cell` and its neighbours are
  /// `distance` away.
  double position(int64_t cell, int64_t extent, int64_t distance, Refinement refinement) const {
    const double centre = static_cast<double>(cell) + 0.5;
    if (refinement == Refinement::kNone || cell == 0 || cell == extent - 1) return centre;
    double three[] = {at(-distance), at(0), at(distance)};
    if (refinement == Refinement::kQuarter)
      return centre + (three[2] > three[0] ? 0.25 : three[2] < three[0] ? -0.25 : 0);
    // A Gaussian's logarithm is a parabola, and the scores of a softmax are logarithms already.
    if (activation == Activation::kSigmoid ||
        (activation == Activation::kNone && three[0] > 0 && three[2] > 0)) {
      for (double& x : three) x = double_math::log(activation == Activation::kSigmoid ? sigmoid(x) : x);
    }
    const double shift = (three[2] - three[0]) / (2 * ((three[1] - three[0]) + (three[1] - three[2])));
    return std::isfinite(shift) ? centre + std::clamp(shift, -0.5, 0.5) : centre;
  }

  const float* cells;
  int64_t step;
  Activation activation;
  int64_t index = 0;
  double score;
};

/// From a position in the input's pixels.
Keypoint keypoint_at(const Mapping& mapping, double x, double y, double score) {
  const auto narrow = [](double value) {
    return std::isnan(value) ? __builtin_nanf("") : static_cast<float>(value);
  };
  return {narrow(Axis::across(mapping).to_frame.at(x)), narrow(Axis::down(mapping).to_frame.at(y)),
          narrow(score)};
}

double pixels_in(Unit unit, int input_extent, const Line& cells) {
  return unit == Unit::kPixels ? 1 : unit == Unit::kFractions ? input_extent : cells.scale / cells.divisor;
}

Keypoints decode_peaks(const Mapping& mapping, const Maps& maps, Refinement refinement,
                       const Offsets* offsets, Workspace& memory) {
  check_choice("refinement", refinement, Refinement::kNone);
  const Stack stack(mapping, maps, memory.widened);
  const Stack moves =
      offsets ? Stack(mapping, {.tensor = offsets->tensor, .layout = stack.layout, .first = offsets->first},
                      memory.also_widened)
              : stack;
  if (offsets) {
    check_choice("unit", offsets->unit, Unit::kCells);
    expect(moves.rows == stack.rows && moves.columns == stack.columns,
           "the offsets are {}, but the heatmaps are {}", Shape(offsets->tensor.shape),
           Shape(maps.tensor.shape));
    expect(moves.channels == 2 || moves.channels >= 2 * stack.channels,
           "there are {} channels of offsets for {} heatmaps; each needs two, or all share two",
           moves.channels, stack.channels);
  }
  Keypoint* const points = memory.keypoints.take<Keypoint>(stack.channels);
  for (int64_t k = 0; k < stack.channels; ++k) {
    const Peak peak(stack.at(k, 0, 0), stack.rows * stack.columns, stack.cell_step, maps.activation);
    const int64_t row = peak.index / stack.columns;
    const int64_t column = peak.index % stack.columns;
    double x = stack.x_to_input.at(peak.position(column, stack.columns, 1, refinement));
    double y = stack.y_to_input.at(peak.position(row, stack.rows, stack.columns, refinement));
    if (offsets) {
      const auto offset_in = [&](int64_t second) {
        const int64_t channel = moves.channels == 2 ? second
                                : offsets->paired   ? 2 * k + second
                                                    : second * stack.channels + k;
        const double stored = *moves.at(channel, row, column);
        if (!offsets->logit) return stored * offsets->scale;
        // As far from 0 and 1 as a float below 1 is, so that the logit is finite.
        const double share = std::clamp(stored, 0x1p-24, 1 - 0x1p-24);
        return double_math::log(share / (1 - share)) * offsets->scale;
      };
      x += offset_in(offsets->y_first ? 1 : 0) *
           pixels_in(offsets->unit, mapping.input_width, stack.x_to_input);
      y += offset_in(offsets->y_first ? 0 : 1) *
           pixels_in(offsets->unit, mapping.input_height, stack.y_to_input);
    }
    points[k] = keypoint_at(mapping, x, y, peak.score);
  }
  return {points, static_cast<size_t>(stack.channels)};
}

int64_t last_extent(const Shape& shape) { return shape.rank() == 0 ? 1 : shape[shape.rank() - 1]; }

Keypoints decode_simcc(const Mapping& mapping, const Simcc& simcc, Workspace& memory) {
  check_mapping(mapping);
  check_choice("activation", simcc.activation, Activation::kSoftmax);
  check_choice("refinement", simcc.refinement, Refinement::kNone);
  const Floats x = floats_of(simcc.x, memory.widened);
  const Floats y = floats_of(simcc.y, memory.also_widened);
  const int64_t count = x.shape.count() / last_extent(x.shape);
  expect(count == y.shape.count() / last_extent(y.shape),
         "the bins of x are {} and those of y {}, which are not for the same keypoints", x.shape, y.shape);
  const auto locate = [&](const Floats& bins, int64_t k, int pixels) {
    const int64_t length = last_extent(bins.shape);
    const Peak peak(bins.data + k * length, length, 1, simcc.activation);
    const double position = peak.position(peak.index, length, 1, simcc.refinement);
    return std::array{cells_to_input(length, pixels, Alignment::kOrigin).at(position), peak.score};
  };
  Keypoint* const points = memory.keypoints.take<Keypoint>(count);
  for (int64_t k = 0; k < count; ++k) {
    const auto [across, across_score] = locate(x, k, mapping.input_width);
    const auto [down, down_score] = locate(y, k, mapping.input_height);
    points[k] = keypoint_at(mapping, across, down,
                            std::isnan(down_score) ? down_score : std::min(across_score, down_score));
  }
  return {points, static_cast<size_t>(count)};
}

Keypoints decode_coordinates(const Mapping& mapping, const Coordinates& how, Workspace& memory) {
  check_mapping(mapping);
  check_choice("unit of coordinates", how.unit, Unit::kFractions);
  check_choice("activation of a keypoint's score", how.activation, Activation::kSigmoid);
  const Shape shape(how.tensor.shape);
  const int64_t size = how.point_size == 0 ? last_extent(shape) : how.point_size;
  expect(size >= 2 && (how.point_size != 0 || size <= 5) && shape.count() % size == 0,
         "the output is {}, which is not a list of keypoints of {} numbers; give the point size", shape,
         size);
  expect(how.score == 0 || (how.score >= 2 && how.score < size),
         "the score cannot be at position {} of a keypoint's {} numbers, which start with its coordinates",
         how.score, size);
  const int64_t count = shape.count() / size;
  if (count == 0) return {};  // As when a detector finds nobody.
  const float* numbers = floats_of(how.tensor, memory.widened).data;
  Keypoint* const points = memory.keypoints.take<Keypoint>(count);
  for (int64_t k = 0; k < count; ++k, numbers += size) {
    double score = how.score == 0 ? 1 : numbers[how.score];
    if (how.score != 0 && how.activation == Activation::kSigmoid) score = sigmoid(score);
    points[k] =
        keypoint_at(mapping, numbers[how.y_first ? 1 : 0] * pixels_in(how.unit, mapping.input_width, {}),
                    numbers[how.y_first ? 0 : 1] * pixels_in(how.unit, mapping.input_height, {}), score);
  }
  return {points, static_cast<size_t>(count)};
}

}  // namespace

Result<Keypoints> Decoder::heatmaps(const Mapping& mapping, const Maps& maps, Refinement refinement) {
  const DefaultFloatMode mode;
  return capture([&] { return decode_peaks(mapping, maps, refinement, nullptr, *state_); });
}

Result<Keypoints> Decoder::offsets(const Mapping& mapping, const Maps& heatmaps, const Offsets& offsets) {
  const DefaultFloatMode mode;
  return capture([&] { return decode_peaks(mapping, heatmaps, Refinement::kNone, &offsets, *state_); });
}

Result<Keypoints> Decoder::simcc(const Mapping& mapping, const Simcc& simcc) {
  const DefaultFloatMode mode;
  return capture([&] { return decode_simcc(mapping, simcc, *state_); });
}

Result<Keypoints> Decoder::coordinates(const Mapping& mapping, const Coordinates& coordinates) {
  const DefaultFloatMode mode;
  return capture([&] { return decode_coordinates(mapping, coordinates, *state_); });
}

}  // namespace samebit
