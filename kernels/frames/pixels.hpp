#pragma once

#include "kernels/frames.hpp"

/// From a frame's bytes to an input's floats. `S` has the operations of isa/frames_scalar.cpp.
///
/// Vectors run across the outputs and gather their pixels, so the time depends on the taps and not on the
/// frame's width. Products and sums round separately, which is quick on CPUs without a fused multiply-add
/// too.
namespace samebit::kernels {

/// Stores the first `lanes` lanes, if that is any.
template <class S>
[[gnu::always_inline]] inline void store_lanes(float* to, typename S::V x, int64_t lanes) {
  if (lanes >= S::kLanes) {
    S::store(to, x);
  } else if (lanes > 0) {
    S::store(to, x, S::first(lanes));
  }
}

template <class S>
[[gnu::always_inline]] inline typename S::V nearest_level(typename S::V x) {
  return S::floor(x + typename S::V(0.5F));
}

template <class S>
struct Colour {
  typename S::V red, green, blue;
};

template <class S, bool kYuv>
[[gnu::always_inline]] inline Colour<S> colour_at(const PixelRow& row, typename S::Int index) {
  using V = typename S::V;
  using Int = typename S::Int;
  if constexpr (kYuv) {
    const YuvMatrix& m = row.matrix;
    const Int pair = S::words(row.chroma, index & Int(~1), row.last_chroma_word);
    const V u = S::byte_of(pair, row.swapped ? 1 : 0) - V(128.0F);
    const V v = S::byte_of(pair, row.swapped ? 0 : 1) - V(128.0F);
    const V y = (S::byte_of(S::words(row.pixels, index, row.last_word), 0) - V(m.black)) * V(m.gain);
    const auto level = [](V x) { return S::at_most(S::at_least(nearest_level<S>(x), V(0.0F)), V(255.0F)); };
    return {level(y + v * V(m.red_v)), level(y + u * V(m.green_u) + v * V(m.green_v)),
            level(y + u * V(m.blue_u))};
  } else {
    const Int word = S::words(row.pixels, index * Int(row.pixel_bytes), row.last_word);
    return {S::byte_of(word, row.swapped ? 2 : 0), S::byte_of(word, 1),
            S::byte_of(word, row.swapped ? 0 : 2)};
  }
}

/// BT.601's weights in 16 bits. Every step is exact.
template <class S>
[[gnu::always_inline]] inline typename S::V luma_of(const Colour<S>& colour) {
  using V = typename S::V;
  const V sum = colour.red * V(19595.0F) + colour.green * V(38470.0F) + colour.blue * V(7471.0F);
  return nearest_level<S>(sum * V(0x1p-16F));
}

// The structures come by value, so that stores cannot be taken to change them.
template <class S, bool kYuv>
void resample_colour(const PixelRow row, const Taps across, const RowPlanes planes) {
  using V = typename S::V;
  float* const red = planes.data + (planes.bgr ? 2 * across.pitch : 0);
  float* const blue = planes.data + (planes.bgr ? 0 : 2 * across.pitch);
  for (int64_t x = 0; x < across.width; x += S::kLanes) {
    Colour<S> sum{V(0.0F), V(0.0F), V(0.0F)};
    for (int64_t at = x, end = across.count * across.pitch; at < end; at += across.pitch) {
      const Colour<S> colour = colour_at<S, kYuv>(row, S::load(across.indices + at));
      const V weight = S::load(across.weights + at);
      sum = {sum.red + colour.red * weight, sum.green + colour.green * weight,
             sum.blue + colour.blue * weight};
    }
    if (planes.rounds)
      sum = {nearest_level<S>(sum.red), nearest_level<S>(sum.green), nearest_level<S>(sum.blue)};
    S::store(red + x, sum.red);
    S::store(planes.data + across.pitch + x, sum.green);
    S::store(blue + x, sum.blue);
  }
}

template <class S>
void resample_grey(const PixelRow row, const Taps across, const RowPlanes planes) {
  using V = typename S::V;
  for (int64_t x = 0; x < across.width; x += S::kLanes) {
    V sum(0.0F);
    for (int64_t at = x, end = across.count * across.pitch; at < end; at += across.pitch) {
      const typename S::Int index = S::load(across.indices + at);
      const V grey = row.chroma            ? luma_of<S>(colour_at<S, true>(row, index))
                     : row.pixel_bytes > 1 ? luma_of<S>(colour_at<S, false>(row, index))
                                           : S::byte_of(S::words(row.pixels, index, row.last_word), 0);
      sum = sum + grey * S::load(across.weights + at);
    }
    S::store(planes.data + x, planes.rounds ? nearest_level<S>(sum) : sum);
  }
}

template <class S>
void resample_row(const PixelRow& row, const Taps& across, const RowPlanes& planes) {
  if (planes.grey) return resample_grey<S>(row, across, planes);
  row.chroma ? resample_colour<S, true>(row, across, planes) : resample_colour<S, false>(row, across, planes);
}

/// For each element of three vectors of interleaved pixels, the pixel and the channel that it comes from.
struct Interleaving {
  int32_t pixel[3 * kFrameLanes];
  float channel[3 * kFrameLanes];
};
inline constexpr Interleaving kInterleaving = [] {
  Interleaving table{};
  for (int i = 0; i < 3 * kFrameLanes; ++i) {
    table.pixel[i] = i / 3;
    table.channel[i] = static_cast<float>(i % 3);
  }
  return table;
}();

template <class S>
void normalise_row(const InputRow& given) {
  using V = typename S::V;
  const InputRow row = given;
  const auto normalised = [&](V sum, int channel) {
    // With very many taps, the roundings can add up to a level.
    return (S::at_most(nearest_level<S>(sum), V(255.0F)) - V(row.mean[channel])) / V(row.deviation[channel]);
  };
  for (int64_t x = 0; x < row.width; x += S::kLanes) {
    const int64_t left = row.width - x;
    V sums[3] = {V(0.0F), V(0.0F), V(0.0F)};
    for (int tap = 0; tap < row.count; ++tap) {
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c)
        sums[c] = sums[c] + S::load(row.rows[tap] + c * row.row_pitch + x) * V(row.weights[tap]);
    }
    if (row.channels == 1) {
      store_lanes<S>(row.output + x, normalised(sums[0], 0), left);
      continue;
    }
    const V planes[3] = {normalised(sums[0], 0), normalised(sums[1], 1), normalised(sums[2], 2)};
#pragma GCC unroll 3
    for (int64_t i = 0; i < 3; ++i) {
      if (row.output_pitch != 0) {
        store_lanes<S>(row.output + i * row.output_pitch + x, planes[i], left);
        continue;
      }
      const typename S::Int pixel = S::load(kInterleaving.pixel + i * S::kLanes);
      const V channel = S::load(kInterleaving.channel + i * S::kLanes);
      const V later =
          S::select(channel == V(1.0F), S::permute(planes[1], pixel), S::permute(planes[2], pixel));
      store_lanes<S>(row.output + 3 * x + i * S::kLanes,
                     S::select(channel == V(0.0F), S::permute(planes[0], pixel), later),
                     3 * left - i * S::kLanes);
    }
  }
}

}  // namespace samebit::kernels
