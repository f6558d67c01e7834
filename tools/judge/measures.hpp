#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/judge/parts.hpp"
#include "tools/judge/readings.hpp"

/// How far an output is from its reference, in the terms that suit its kind.
namespace samebit::validation {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The largest absolute difference over the reference's largest absolute value. Differences up to 1e-6 count
/// as none. It is infinite where shapes differ, or NaNs and infinities do not coincide.
double error_of(const Tensor& actual, const Tensor& reference);

/// A changed choice was a near-tie if the reference's two scores differ by at most this share of its largest.
inline constexpr double kTieMargin = 1e-3;
/// How many of the best classes are compared.
inline constexpr int kTopClasses = 5;

struct Overlap {
  int64_t both = 0;
  int64_t either = 0;

  double iou() const { return static_cast<double>(both) / static_cast<double>(either); }
};

/// Of one sample, or of any number in the same memory: each figure is then the worst or the total.
struct Measures {
  double error = 0;     ///< As `error_of`, but of the worst part where the output has several scales.
  double absolute = 0;  ///< The largest difference.
  double relative = 0;  ///< The norm of the difference over that of the reference.
  double cosine = 1;
  std::optional<Part> part;  ///< Where `error` lies, if in a part with a smaller scale than the whole.
  double part_relative = 0;  ///< The largest `relative` of the whole or of any part.

  int64_t choices = 0;  ///< Pixels, or rows of class scores. 0 for the kinds that have none.
  int64_t changed = 0;
  std::optional<int64_t> near_ties;     ///< Among the changed; unknown for labels without their scores.
  std::map<int64_t, Overlap> overlaps;  ///< By class.
  int64_t top_classes = 0;              ///< The reference's best kTopClasses of each row,
  int64_t top_kept = 0;                 ///< and how many of them are still among the best.

  int64_t keypoints = 0;  ///< 0 for the kinds that have none.
  double shift = 0;       ///< The largest, in the input's pixels.
  double total_shift = 0;

  double agreement() const;
  void add(const Measures& other);
};

/// `picture` is `picture_size` of the inputs. `scores` is the reference's tensor `Reading::scores`, if at
/// hand.
Measures measure(const Tensor& actual, const Tensor& reference, const Reading& reading,
                 const std::optional<Size>& picture, const Tensor& scores = {});

/// The label of each pixel or row, for kClasses, kLabels, kLogits and kMask. Otherwise empty.
std::vector<int64_t> labels_of(const Tensor& tensor, const Reading& reading);

struct Point {
  double x = 0;
  double y = 0;
};
/// In the picture's pixels, for kHeatmaps, kSimcc (which gives one coordinate) and kCoordinates. Otherwise
/// empty.
std::vector<Point> keypoints_of(const Tensor& tensor, const Reading& reading,
                                const std::optional<Size>& picture);

/// Such as "at index 4 of axis 1, where the scale is 0.9".
std::string describe(const Part& part);
/// Two digits, such as "0.012" or "3.1e-07".
std::string format_error(double error);
/// A percentage, with the digits that it takes to tell it from 100%.
std::string format_share(double share);

}  // namespace samebit::validation
