#pragma once

#include "kernels/frames/pixels.hpp"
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
[[gnu::always_inline]] inline typename S::V bounded(typename S::V score) {
  using V = typename S::V;
  return S::at_most(S::at_least(score, V(-0x1p127F)), V(0x1p127F));
}

template <class S>
[[gnu::always_inline]] inline typename S::V gather(const float* from, typename S::Int index) {
  return S::from_bits(S::load_words(from, index * typename S::Int(sizeof(float))));
}

/// Reads the two cells of each column of a vector. When a map is enlarged, one load often holds them all.
template <class S>
struct Neighbours {
  [[gnu::always_inline]] Neighbours(const Taps& across, int64_t x, int32_t step)
      : first(across.indices[x] * step),
        span(across.indices[across.pitch + x + S::kLanes - 1] * step - first + 1),
        left_index(S::load(across.indices + x) * typename S::Int(step) - typename S::Int(first)),
        right_index(S::load(across.indices + across.pitch + x) * typename S::Int(step) -
                    typename S::Int(first)) {}

  [[gnu::always_inline]] void read(const float* row) {
    if (span <= S::kLanes) {
      const typename S::V cells = S::load(row + first, S::first(span));
      left = S::permute(cells, left_index);
      right = S::permute(cells, right_index);
    } else {
      left = gather<S>(row + first, left_index);
      right = gather<S>(row + first, right_index);
    }
  }

  int32_t first, span;
  typename S::Int left_index, right_index;
  typename S::V left{}, right{};
};

/// Fills the scratch with each channel's scores at the columns from x on: a vector above, and one below.
template <class S>
[[gnu::noinline]] void interpolate_across(const Band& band, int64_t x) {
  Neighbours<S> cells(band.across, x, band.cell_step);
  const typename S::V left_weight = S::load(band.across.weights + x);
  const typename S::V right_weight = S::load(band.across.weights + band.across.pitch + x);
  for (int64_t i = 0; i < 2 * int64_t{band.channels}; ++i) {
    cells.read((i % 2 == 0 ? band.above : band.below) + i / 2 * band.channel_step);
    S::store(band.scratch + i * S::kLanes,
             bounded<S>(cells.left) * left_weight + bounded<S>(cells.right) * right_weight);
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
      const float* row = band.above + channel * band.channel_step;
      return bounded<S>(band.cell_step == 1 ? S::load(row + x, S::first(band.across.width - x))
                                            : gather<S>(row, offset));
    };
    S::store(winners + x, best_channel<S>(band.channels, score));
  }
}

template <class S>
void label_band(const Band& given, const float* winners_above, const float* winners_below, uint8_t* labels) {
  using V = typename S::V;
  const Band band = given;
  for (int64_t x = 0; x < band.across.width; x += S::kLanes) {
    Neighbours<S> cells(band.across, x, 1);
    cells.read(winners_above);
    const V winner = cells.left;
    const V beside = S::abs(cells.right - winner);
    cells.read(winners_below);
    const auto contested = beside + S::abs(cells.left - winner) + S::abs(cells.right - winner) > V(0.0F);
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
