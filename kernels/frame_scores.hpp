#pragma once

#include "kernels/frame_pixels.hpp"
#include "kernels/math.hpp"

/// From a stack of maps to rows of the frame's size. A vector of columns is interpolated across once, and
/// then serves every row of its band.
namespace samebit::kernels {

template <class S>
[[gnu::always_inline]] inline void store_levels(uint8_t* to, typename S::V x, int64_t lanes) {
  if (lanes >= S::kLanes) return S::store_bytes(to, x);
  uint8_t all[S::kLanes];
  S::store_bytes(all, x);
  for (int64_t i = 0; i < lanes; ++i) to[i] = all[i];
}

/// An infinity would make a NaN with a weight of 0.
template <class S>
[[gnu::always_inline]] inline typename S::V finite_score(const float* row, typename S::Int offset) {
  using V = typename S::V;
  return S::at_most(S::at_least(S::gather(row, offset), V(-0x1p127F)), V(0x1p127F));
}

/// Fills the scratch with each channel's scores at the columns from x on: a vector above, and one below.
template <class S>
[[gnu::noinline]] void interpolate_across(const Band& band, int64_t x) {
  using Int = typename S::Int;
  const Taps& across = band.across;
  const Int left = S::load(across.indices + x) * Int(band.cell_step);
  const Int right = S::load(across.indices + across.pitch + x) * Int(band.cell_step);
  const typename S::V left_weight = S::load(across.weights + x);
  const typename S::V right_weight = S::load(across.weights + across.pitch + x);
  for (int64_t i = 0; i < 2 * int64_t{band.channels}; ++i) {
    const float* row = (i % 2 == 0 ? band.above : band.below) + i / 2 * band.channel_step;
    S::store(band.scratch + i * S::kLanes,
             finite_score<S>(row, left) * left_weight + finite_score<S>(row, right) * right_weight);
  }
}

template <class S>
[[gnu::always_inline]] inline typename S::V interpolate_down(const Band& band, int64_t channel, int64_t row) {
  using V = typename S::V;
  const float* pair = band.scratch + 2 * channel * S::kLanes;
  return S::load(pair) * V(band.above_weights[row]) + S::load(pair + S::kLanes) * V(band.below_weights[row]);
}

/// The first of the highest. A NaN never wins, so 0 does if all are.
template <class S, class Score>
[[gnu::always_inline]] inline typename S::V best_channel(int channels, const Score& score_of) {
  using V = typename S::V;
  V best(-__builtin_inff());
  V winner(0.0F);
  for (int channel = 0; channel < channels; ++channel) {
    const V score = score_of(channel);
    const auto wins = score > best;
    best = S::select(wins, score, best);
    winner = S::select(wins, V(static_cast<float>(channel)), winner);
  }
  return winner;
}

template <class S>
void find_winners(const Band& band, float* winners) {
  for (int64_t x = 0; x < band.across.width; x += S::kLanes) {
    const typename S::Int offset = S::load(band.across.indices + x) * typename S::Int(band.cell_step);
    const auto score = [&](int channel) {
      return finite_score<S>(band.above + channel * band.channel_step, offset);
    };
    S::store(winners + x, best_channel<S>(band.channels, score));
  }
}

template <class S>
void label_band(const Band& given, const float* winners_above, const float* winners_below, uint8_t* labels) {
  using V = typename S::V;
  const Band band = given;
  for (int64_t x = 0; x < band.across.width; x += S::kLanes) {
    const typename S::Int left = S::load(band.across.indices + x);
    const typename S::Int right = S::load(band.across.indices + band.across.pitch + x);
    const V winner = S::gather(winners_above, left);
    const auto contested = S::abs(S::gather(winners_above, right) - winner) +
                               S::abs(S::gather(winners_below, left) - winner) +
                               S::abs(S::gather(winners_below, right) - winner) >
                           V(0.0F);
    const bool needs_scores = S::any(contested);
    if (needs_scores) interpolate_across<S>(given, x);
    for (int64_t row = 0; row < band.rows; ++row) {
      const auto score = [&](int channel) { return interpolate_down<S>(band, channel, row); };
      const V label =
          needs_scores ? S::select(contested, best_channel<S>(band.channels, score), winner) : winner;
      store_levels<S>(labels + row * band.output_pitch + x, label, band.across.width - x);
    }
  }
}

template <class S>
void shade_band(const Band& given, const Shading& how) {
  using V = typename S::V;
  const Band band = given;
  const Shading shading = how;
  for (int64_t x = 0; x < band.across.width; x += S::kLanes) {
    interpolate_across<S>(given, x);
    for (int64_t row = 0; row < band.rows; ++row) {
      V value = interpolate_down<S>(band, shading.channel, row);
      if (shading.sigmoid) value = math::sigmoid<S>(value);
      if (shading.softmax) {
        V sum(1.0F);
        for (int other = 0; other < band.channels; ++other) {
          if (other != shading.channel)
            sum = sum + math::exp<S>(interpolate_down<S>(band, other, row) - value);
        }
        value = V(1.0F) / sum;
      }
      const int64_t at = row * band.output_pitch + x;
      if (shading.values) {
        store_lanes<S>(shading.values + at, S::select(S::is_nan(value), V(__builtin_nanf("")), value),
                       band.across.width - x);
        continue;
      }
      const V level =
          shading.has_threshold ? V(255.0F) : nearest_level<S>(S::at_most(value, V(1.0F)) * V(255.0F));
      store_levels<S>(shading.levels + at, S::select(value > V(shading.threshold), level, V(0.0F)),
                      band.across.width - x);
    }
  }
}

template <class S>
constexpr FrameKernels make_frame_kernels() {
  return {resample_row<S>, normalise_row<S>, find_winners<S>, label_band<S>, shade_band<S>};
}

}  // namespace samebit::kernels
