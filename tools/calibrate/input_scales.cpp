#include "tools/calibrate/input_scales.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace samebit::calibration {
namespace {

/// Other inputs may take a channel further than the samples did: by this share, and by this many times the
/// lead of its furthest sample over the next.
constexpr double kHeadroom = 0.1, kLeadsOfHeadroom = 0.5;
/// A channel that adds less than this share of the average channel's error gets coarser steps until it does.
/// That costs little, and makes room for a channel that was quiet in the samples.
constexpr double kCheapError = 0.25;
/// Of the scales that come within this factor of the least squared error, those with the most room win.
constexpr double kErrorForRoom = 1.2;
/// The share of the weights' rounding error that is left once they have made up for one another.
constexpr double kWeightErrorLeft = 0.3;
/// With fewer numbers in each sample, as after a global pool, the samples say too little of a channel's own
/// range.
constexpr double kFewestNumbersForOwnScale = 16;
constexpr double kSmallestRange = 0x1p-50;

/// The numbers that a channel's bytes cover: from -down to up.
struct Interval {
  double down = 0, up = 0;

  double length() const { return down + up; }
  double step() const { return length() / 255; }
};

/// For each channel, how far its bytes go in one direction.
std::vector<double> with_headroom(const TensorStatistics& tensor, Reach ChannelStatistics::*direction) {
  // Two samples that end on one number have met a bound. If no channel went further, it is one such as
  // ReLU6's.
  const auto is_bounded = [&](const Reach& reach) {
    return tensor.samples > 1 && reach.runner_up == reach.furthest;
  };
  float furthest = 0, bound = 0;
  for (const ChannelStatistics& channel : tensor.channels) {
    furthest = std::max(furthest, (channel.*direction).furthest);
    if (is_bounded(channel.*direction)) bound = std::max(bound, (channel.*direction).furthest);
  }
  std::vector<double> ends;
  for (const ChannelStatistics& channel : tensor.channels) {
    const Reach& reach = channel.*direction;
    const double roomy =
        reach.furthest * (1 + kHeadroom) + kLeadsOfHeadroom * (reach.furthest - reach.runner_up);
    ends.push_back(is_bounded(reach)   ? reach.furthest
                   : bound == furthest ? std::min<double>(roomy, bound)
                                       : roomy);
  }
  return ends;
}

/// Moves each end the same share of the way to that of `whole`, until it has this length.
Interval widened_to(const Interval& own, double length, const Interval& whole) {
  if (length <= own.length()) return own;
  if (length >= whole.length()) return whole;
  const double share = (length - own.length()) / (whole.length() - own.length());
  return {own.down + share * (whole.down - own.down), own.up + share * (whole.up - own.up)};
}

/// What rounding does to the results of one layer that reads the tensor.
class ErrorModel {
 public:
  ErrorModel(const Filters& filters, const TensorStatistics& tensor)
      : layout_(filters.layout),
        tensor_(tensor),
        gains_(layout_.inputs()),
        peaks_(layout_.outputs() * layout_.depth) {
    for (int64_t output = 0; output < layout_.outputs(); ++output) {
      for (int64_t i = 0; i < layout_.depth; ++i) {
        float& peak = peaks_[output * layout_.depth + i];
        for (const float weight : std::span(filters.weights + layout_.index(output, i), layout_.taps)) {
          gains_[first_input(output) + i] += double{weight} * weight;
          peak = std::max(peak, std::abs(weight));
        }
      }
    }
    for (size_t c = 0; c < gains_.size(); ++c) signal_ += gains_[c] * mean_square(static_cast<int64_t>(c));
  }

  /// The results' squared error for a squared error of 1 in a channel. Like the next, it is relative to their
  /// size.
  double gain(size_t channel) const { return gains_[channel] / signal_; }

  /// That from rounding the inputs, of which zeros are exact, and from rounding the weights.
  double error(std::span<const Interval> intervals) const {
    double sum = 0;
    std::vector<double> in_steps(layout_.groups);
    for (int64_t c = 0; c < layout_.inputs(); ++c) {
      const double step = intervals[c].step();
      sum += gains_[c] * step * step * tensor_.channels[c].nonzeros / tensor_.count;
      in_steps[c / layout_.depth] += static_cast<double>(layout_.taps) * mean_square(c) / (step * step);
    }
    for (int64_t output = 0; output < layout_.outputs(); ++output) {
      double step = 0;
      for (int64_t i = 0; i < layout_.depth; ++i)
        step = std::max(step,
                        peaks_[output * layout_.depth + i] * intervals[first_input(output) + i].step() / 127);
      sum += kWeightErrorLeft * step * step * in_steps[output / layout_.filters];
    }
    return sum / 12 / signal_;
  }

 private:
  int64_t first_input(int64_t output) const { return output / layout_.filters * layout_.depth; }
  double mean_square(int64_t channel) const { return tensor_.channels[channel].squares / tensor_.count; }

  WeightLayout layout_;
  const TensorStatistics& tensor_;
  std::vector<double> gains_;
  std::vector<float> peaks_;  ///< [output][input of its group]: the largest weight.
  double signal_ = 0x1p-200;
};

void widen_cheap_channels(std::vector<Interval>& intervals, const Interval& whole,
                          std::span<const ErrorModel> models) {
  std::vector<double> gains(intervals.size());
  double average = 0;
  for (size_t c = 0; c < gains.size(); ++c) {
    for (const ErrorModel& model : models) gains[c] += model.gain(c);
    average += gains[c] * intervals[c].length() * intervals[c].length() / static_cast<double>(gains.size());
  }
  for (size_t c = 0; c < gains.size(); ++c) {
    const double cheap = gains[c] > 0 ? std::sqrt(kCheapError * average / gains[c]) : whole.length();
    intervals[c] = widened_to(intervals[c], std::max(cheap, whole.length() * 0x1p-20), whole);
  }
}

}  // namespace

LayerCalibration choose_input_scales(const TensorStatistics& tensor, std::span<const Filters> readers) {
  std::vector<ErrorModel> models;
  for (const Filters& filters : readers) models.emplace_back(filters, tensor);
  std::vector<Interval> own;
  Interval whole;
  const std::vector<double> down = with_headroom(tensor, &ChannelStatistics::down),
                            up = with_headroom(tensor, &ChannelStatistics::up);
  for (size_t c = 0; c < up.size(); ++c) {
    own.push_back({down[c], up[c]});
    whole = {std::max(whole.down, own.back().down), std::max(whole.up, own.back().up)};
  }
  if (whole.length() < kSmallestRange) whole = {0, 1};
  widen_cheap_channels(own, whole, models);

  // From one scale for the whole tensor to one for each channel. Square roots are exact on every machine.
  std::vector<std::vector<Interval>> choices;
  std::vector<double> errors;
  for (const int roots : {0, 1, 2, 3, 64}) {
    if (roots > 0 && tensor.count < kFewestNumbersForOwnScale * tensor.samples) break;
    std::vector<Interval>& choice = choices.emplace_back();
    for (const Interval& interval : own) {
      double room = whole.length() / interval.length();
      for (int i = 0; i < roots; ++i) room = std::sqrt(room);
      choice.push_back(roots == 0 ? whole : widened_to(interval, interval.length() * room, whole));
    }
    errors.push_back(0);
    for (const ErrorModel& model : models) errors.back() += model.error(choice);
  }
  const double allowed = kErrorForRoom * std::ranges::min(errors);
  const auto chosen =
      std::find_if(errors.begin(), errors.end() - 1, [&](double error) { return error <= allowed; });

  LayerCalibration result;
  for (const Interval& interval : choices[chosen - errors.begin()]) {
    result.input_factor.push_back(static_cast<float>(1 / interval.step()));
    result.input_zero.push_back(static_cast<int8_t>(std::rint(interval.down / interval.step()) - 128));
  }
  return result;
}

}  // namespace samebit::calibration
