#pragma once

#include <utility>

#include "kernels/int8/microkernel.hpp"

/// The int8 matrix product around its inner loops: it stages the input, and finds each pixel's terms there.
namespace samebit::kernels {

template <class S, int kCount>
SAMEBIT_INLINE void widen_run(std::byte* to, const uint8_t* from, uint8_t flip) {
  using Wide = Vector<int16_t, kCount>;
  const auto bytes = Vector<uint8_t, kCount>::load(from) ^ flip;
  if constexpr (kCount == 16) {
    Wide::store(to, S::template widen_bytes<typename Wide::Type>(bytes));
  } else {
    Wide::store(to, __builtin_convertvector(bytes, typename Wide::Type));
  }
}

/// Copies pixels without gaps, in the type that the dot products take. A stride of 0 repeats one.
template <class S, int kTermBytes>
[[gnu::noinline]] std::byte* stage_pixels(std::byte* to, const void* first, int64_t stride, int64_t pixels,
                                          int64_t channels, uint8_t flip) {
  if (stride == channels && pixels > 0) channels *= std::exchange(pixels, 1);
  for (const auto* from = static_cast<const uint8_t*>(first); pixels > 0; --pixels, from += stride) {
    if constexpr (kTermBytes == 1) {
      copy_bytes<S>(to, from, channels, flip);
    } else {
      constexpr int kMost = std::min(kVectorBytes<S>, 16);
      for_each_byte_run<kMost>(channels, [&]<int kCount>(int64_t i) SAMEBIT_INLINE_LAMBDA {
        widen_run<S, kCount>(to + 2 * i, from + i, flip);
      });
    }
    to += channels * kTermBytes;
  }
  return to;
}

/// Stages all that these rows of the output read.
template <class S, int kTermBytes>
void stage_rows(std::byte* to, const Int8Conv& conv, const Image& input, Range rows, uint8_t flip) {
  const auto stage = [&](const void* from, int64_t stride, int64_t pixels) {
    to = stage_pixels<S, kTermBytes>(to, from, stride, pixels, conv.input_channels, flip);
  };
  const int64_t width = Int8Conv::reach(conv.x, conv.x.output);
  const int64_t begin = std::clamp<int64_t>(conv.x.pad, 0, width);
  const int64_t end = std::clamp<int64_t>(conv.x.pad + conv.x.input, begin, width);
  const int64_t top = rows.begin * conv.y.stride - conv.y.pad;
  for (int64_t y = top; y < top + Int8Conv::reach(conv.y, rows.size()); ++y) {
    if (!is_inside(y, conv.y.input) || begin == end) {
      stage(conv.padding, 0, width);
      continue;
    }
    stage(conv.padding, 0, begin);
    stage(input.line(y).moved(begin - conv.x.pad, 0).data, input.pixel_stride, end - begin);
    stage(conv.padding, 0, width - end);
  }
}

template <class D>
void sweep_int8_panels(const Int8Conv& conv, PixelBlock block, Range panels, const Destination& to) {
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    const Panel& panel = conv.panels[index];
    const int64_t earlier = std::exchange(block.offset, panel.input_channel * D::kTermBytes);
    if constexpr (D::kTermBytes == 1) {
      if (conv.weight_offsets && (index == panels.begin || earlier != block.offset)) {
        cover_with_tiles<D::tile_pixels(1)>(block.pixels, [&]<int kPixels>(int64_t at) SAMEBIT_INLINE_LAMBDA {
          sum_inputs<D, kPixels>(conv, block, at);
        });
      }
    }
    sweep_int8_panel<D>(conv, block, panel, to);
  }
}

template <class D>
void int8_gemm(const Int8Conv& conv, const ConvImages& images, Range rows, Range panels, std::byte* scratch) {
  using S = typename D::S;
  auto** sources = reinterpret_cast<const std::byte**>(scratch);
  auto* input_sums = reinterpret_cast<int32_t*>(sources + Int8Conv::kMostPixels);
  std::byte* staged = scratch + Int8Conv::kTableBytes;

  const Image& input = images.input;
  const uint8_t flip = (input.format == Format::kInt8) != D::kIsSigned ? 128 : 0;
  const bool pointwise = conv.is_pointwise();
  // Only staged pixels may be read past their end.
  const bool reads_in_place = pointwise && D::kTermBytes == 1 && flip == 0 &&
                              conv.runs->length == conv.input_channels &&
                              conv.panels[panels.end - 1].input_channel == 0;
  const int64_t width = conv.x.output;
  const int64_t pixel_bytes = conv.input_channels * D::kTermBytes;
  const int64_t row_bytes = Int8Conv::reach(conv.x, width) * pixel_bytes;

  for (int64_t top = rows.begin, bottom = 0; top < rows.end; top = bottom) {
    bottom = pointwise ? input.line_end(top, rows.end, width) : std::min(rows.end, top + conv.rows_at_once);
    bottom = images.output.line_end(top, bottom, width);
    if (images.addend.data) bottom = images.addend.line_end(top, bottom, width);
    if (!pointwise && conv.runs != conv.runs_end)
      stage_rows<S, D::kTermBytes>(staged, conv, input, {top, bottom}, flip);

    const int64_t count = (bottom - top) * width;
    for (Range pixels; pixels.end < count;) {
      pixels = {pixels.end,
                count - pixels.end <= conv.block_pixels * 3 / 2 ? count : pixels.end + conv.block_pixels};
      const auto point = [&](int64_t first, int64_t end, const std::byte* source, int64_t step)
                             SAMEBIT_INLINE_LAMBDA {
                               for (int64_t p = first; p < end; ++p, source += step) sources[p] = source;
                             };
      if (pointwise) {
        const std::byte* from = input.address(top) + pixels.begin * input.pixel_stride;
        if (!reads_in_place)
          stage_pixels<S, D::kTermBytes>(staged, from, input.pixel_stride, pixels.size(), conv.input_channels,
                                         flip);
        point(0, pixels.size(), reads_in_place ? from : staged,
              reads_in_place ? input.pixel_stride : pixel_bytes);
      } else {
        for (int64_t p = 0, y = pixels.begin / width, x = pixels.begin % width; p < pixels.size();
             p += width - x, x = 0, ++y) {
          point(p, std::min(p + width - x, pixels.size()),
                staged + y * conv.y.stride * row_bytes + x * conv.x.stride * pixel_bytes,
                conv.x.stride * pixel_bytes);
        }
      }
      sweep_int8_panels<D>(conv, {sources, input_sums, pixels.size(), 0, *images.lookahead}, panels,
                           destination_of(images, top).moved(pixels.begin));
    }
  }
}

template <class D>
constexpr Int8Form make_int8_form(const char* name, decltype(Kernels::int8_winograd) winograd = nullptr,
                                  const Int8Form* for_small_pairs = nullptr) {
  return {name,           D::kPanelVectors, D::kGroup,
          D::kTurn,       D::kTermBytes,    MultipliesByLane<typename D::S>,
          D::kIsSigned,   int8_gemm<D>,     winograd,
          for_small_pairs};
}

}  // namespace samebit::kernels
