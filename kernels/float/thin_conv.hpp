#pragma once

#include "kernels/copy/convert.hpp"
#include "kernels/float/tile.hpp"

/// Convolution to very few channels, where vectors across them would be mostly idle. Some rows of the input
/// are transposed into padded planes, in which every tap is the same offset from every output.
namespace samebit::kernels {

/// The padded planes of some rows.
struct Planes {
  float* data;
  int64_t width;
  int64_t stride;
};

/// The first input that an output reads, whichever way the taps run.
SAMEBIT_INLINE int64_t lowest_input(const Axis& axis, int64_t output) {
  return output - axis.pad - (axis.dilation < 0 ? ThinConv::span(axis) : 0);
}

template <class S>
void fill_planes(const Conv& conv, const Image& input, Range rows, const Planes& planes) {
  const int64_t left = lowest_input(conv.x, 0);
  const Range columns{std::clamp<int64_t>(-left, 0, planes.width),
                      std::clamp<int64_t>(conv.x.input - left, 0, planes.width)};
  const auto clear = [&](int64_t begin, int64_t end) {
    for (int64_t c = 0; c < conv.depth && begin < end; ++c) {
      fill_floats<S>(planes.data + c * planes.stride + begin, typename S::V(0.0F), end - begin);
    }
  };
  int64_t filled = 0;
  const int64_t height = rows.size() + ThinConv::span(conv.y);
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = lowest_input(conv.y, rows.begin) + y;
    if (!is_inside(row, conv.y.input) || columns.size() <= 0) continue;
    const int64_t start = y * planes.width + columns.begin;
    clear(filled, start);
    convert<S>({planes.data + start, 1, planes.stride}, input.line(row).moved(left + columns.begin, 0),
               columns.size(), conv.depth);
    filled = start + columns.size();
  }
  // What the last tile reads beyond this reaches no output, but a stale subnormal there could stall it.
  clear(filled,
        round_up(rows.size() * planes.width, ThinConv::kSlack) + (height - rows.size()) * planes.width);
}

template <class S, int kChannels>
void convolve_planes(const Conv& conv, const float* weights, const Planes& planes, int64_t pixels,
                     float* sums) {
  using V = typename S::V;
  constexpr int kVectors = kChannels <= (S::kRegisters == 32 ? 2 : 1) ? 8
                           : S::kRegisters == 32 || kChannels == 2    ? 4
                                                                      : 2;
  const auto offset_of = [](const Axis& axis, int64_t tap) {
    return tap * axis.dilation - axis.pad - lowest_input(axis, 0);
  };
  const int64_t stride = planes.stride;
  for (int64_t p = 0; p < pixels; p += kVectors * S::kLanes) {
    Tile<S, kChannels, kVectors> tile;
    tile.clear();
    const float* term = weights;
    for (int64_t ky = 0; ky < conv.y.taps; ++ky) {
      for (int64_t kx = 0; kx < conv.x.taps; ++kx) {
        const float* input = planes.data + p + offset_of(conv.y, ky) * planes.width + offset_of(conv.x, kx);
        for (int64_t c = 0; c < conv.depth; ++c, input += stride, term += S::kLanes) {
          tile.add_products(input, [&](int channel) SAMEBIT_INLINE_LAMBDA { return term[channel]; });
        }
      }
    }
    tile.update([&](V sum, int channel, int v) SAMEBIT_INLINE_LAMBDA {
      S::store(sums + channel * stride + p + v * S::kLanes, sum);
      return sum;
    });
  }
}

template <class S>
void thin_conv(const Conv& conv, const ThinConv& thin, const float* weights, const ConvImages& images,
               Range rows, float* scratch) {
  const int64_t channels = conv.panels[0].channels;
  const auto convolve = channels == 1   ? convolve_planes<S, 1>
                        : channels == 2 ? convolve_planes<S, 2>
                        : channels == 3 ? convolve_planes<S, 3>
                                        : convolve_planes<S, 4>;
  const Planes planes{scratch, conv.x.output + ThinConv::span(conv.x), thin.plane_floats(conv)};
  float* sums = scratch + conv.depth * planes.stride;
  const Finish<S> finish(conv.epilogue, {});
  const int64_t height = divide_up(rows.size(), divide_up(rows.size(), thin.rows_at_once));
  for (int64_t top = rows.begin; top < rows.end; top += height) {
    const Range some{top, std::min(top + height, rows.end)};
    const int64_t pixels = (some.size() - 1) * planes.width + conv.x.output;
    fill_planes<S>(conv, images.input, some, planes);
    convolve(conv, weights, planes, pixels, sums);

    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t p = 0; p < pixels; p += 2 * S::kLanes) {
        float* at = sums + c * planes.stride + p;
        Tile<S, 2, 1>{{{S::load(at)}, {S::load(at + S::kLanes)}}}.finish(
            finish,
            {.output = reinterpret_cast<std::byte*>(at - c * kMaxLanes),
             .output_stride = S::kLanes * sizeof(float),
             .channel = c * kMaxLanes},
            Whole<S>{});
      }
    }
    for (int64_t y = some.begin; y < some.end; ++y) {
      convert<S>(images.output.line(y), {sums + (y - top) * planes.width, 1, planes.stride}, conv.x.output,
                 channels);
    }
  }
}

}  // namespace samebit::kernels
