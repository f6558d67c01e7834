#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/failure.hpp"
#include "runtime/graph/primitive.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/cubic.hpp"
#include "runtime/primitives/strided.hpp"

/// Where GridSample and RoiAlign read, and with which weights. Their references and their kernels share it.
namespace samebit::rules {

/// Regions come from data, so without a limit one wild box could stall a run for years.
inline constexpr int64_t kMaxSamplesPerAxis = 4096;

inline constexpr int64_t kOutside = -1;

/// What one axis contributes to a sample.
template <class T>
struct Taps {
  int count = 0;
  std::array<int64_t, 4> offset{};  ///< kOutside reads zero.
  std::array<T, 4> weight{};
};

inline int64_t apply_border(const op::GridSample& grid, int64_t index, int64_t extent) {
  if (index >= 0 && index < extent) return index;
  if (grid.border == op::Border::Zeros) return kOutside;
  if (grid.border == op::Border::Edge) return index < 0 ? 0 : extent - 1;
  if (grid.align_corners) return reflect(index, extent);
  const int64_t phase = modulo(index, 2 * extent);
  return phase < extent ? phase : 2 * extent - 1 - phase;
}

/// A caller that knows the interpolation to be linear gets code for that alone.
template <class T, bool kIsLinear = false>
[[gnu::always_inline]] inline Taps<T> grid_taps(const op::GridSample& grid, T normalized, int64_t extent,
                                                int64_t stride) {
  constexpr T kFar = 0x1p60;
  const op::Interpolation interpolation = kIsLinear ? op::Interpolation::Linear : grid.interpolation;
  const auto length = static_cast<T>(extent);
  const T x = std::clamp(
      grid.align_corners ? (normalized + 1) / 2 * (length - 1) : ((normalized + 1) * length - 1) / 2, -kFar,
      kFar);
  const T base = interpolation == op::Interpolation::Nearest ? std::rint(x) : std::floor(x);
  const T fraction = x - base;
  auto first = static_cast<int64_t>(std::isnan(x) ? -kFar : base);
  Taps<T> taps = {.count = 1};
  if (interpolation == op::Interpolation::Linear) {
    taps = {.count = 2, .weight = {1 - fraction, fraction}};
  } else if (interpolation == op::Interpolation::Cubic) {
    taps.count = 4;
    --first;
    for (int i = 0; i < 4; ++i)
      taps.weight[i] = static_cast<T>(cubic_weight(i - 1 - double{fraction}, -0.75));
  }
  for (int i = 0; i < taps.count; ++i) {
    const int64_t index = apply_border(grid, first + i, extent);
    taps.offset[i] = index == kOutside ? kOutside : index * stride;
  }
  return taps;
}

/// One axis of a region, cut into bins that each hold `samples` points.
template <class T>
class RegionAxis {
 public:
  RegionAxis(const op::RoiAlign& align, T low, T high, int64_t bins, int64_t extent) : extent_(extent) {
    const T shift = align.half_pixel ? T{0.5} : T{0};
    start_ = low * align.spatial_scale - shift;
    const T length = (high * align.spatial_scale - shift) - start_;
    bin_ = (align.half_pixel ? length : std::max(length, T{1})) / static_cast<T>(bins);
    const T wanted = align.sampling_ratio > 0 ? static_cast<T>(align.sampling_ratio) : std::ceil(bin_);
    if (!(wanted <= kMaxSamplesPerAxis)) {
      fail(ErrorCode::kInvalidArgument, "a region from ", low, " to ", high, " needs more than ",
           kMaxSamplesPerAxis, " samples across one bin");
    }
    samples_ = static_cast<int64_t>(std::max(wanted, T{0}));
  }

  int64_t samples() const { return samples_; }

  /// Has no taps where the point is more than one element outside.
  Taps<T> taps(int64_t bin, int64_t sample) const {
    const T at = start_ + static_cast<T>(bin) * bin_ +
                 (static_cast<T>(sample) + T{0.5}) * bin_ / static_cast<T>(samples_);
    if (!(at >= -1 && at <= static_cast<T>(extent_))) return {};
    const T x = std::clamp(at, T{0}, static_cast<T>(extent_ - 1));
    const int64_t low = std::min(static_cast<int64_t>(x), extent_ - 1);
    const T fraction = x - std::floor(x);
    return {2, {low, std::min(low + 1, extent_ - 1)}, {1 - fraction, fraction}};
  }

 private:
  int64_t extent_;
  int64_t samples_ = 0;
  T start_ = 0;
  T bin_ = 0;
};

inline int64_t image_of_region(const Tensor& indices, int64_t region, int64_t batch) {
  const int64_t n = load_word(indices, region);
  if (n < 0 || n >= batch)
    fail(ErrorCode::kInvalidArgument, "batch index ", n, " is out of range for a batch of ", batch);
  return n;
}

}  // namespace samebit::rules
