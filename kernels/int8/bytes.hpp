#pragma once

#include "kernels/float/pool.hpp"
#include "kernels/simd/bytes.hpp"

/// The kernels between int8 layers. Their channels are contiguous.
namespace samebit::kernels {

template <class S>
void rescale(const Rescale& by, const Line& output, const Line& input, int64_t pixels, int64_t channels) {
  const bool is_dense = output.pixel_stride == channels && input.pixel_stride == channels;
  const int64_t together = is_dense ? by.pixels : 1;
  const Format format = output.format;
  const float *scale = by.scale, *shift = by.shift;
  const auto sweep = [&]<class To, class From>(To* to, const From* from) SAMEBIT_INLINE_LAMBDA {
    const int64_t to_step = together * output.pixel_stride, from_step = together * input.pixel_stride;
    for (int64_t left = pixels; left > 0; left -= together, to += to_step, from += from_step) {
      const int64_t count = std::min(left, together) * channels;
      if constexpr (std::is_same_v<To, float>) {
        map_vectors<S>(to, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
          return load_bytes<S>(from + i, lanes) + S::load(shift + i);
        });
      } else {
        map_to_bytes<S>(to, format, count, [&](int64_t i, auto lanes) SAMEBIT_INLINE_LAMBDA {
          return S::fma(lanes.load(from + i), S::load(scale + i), S::load(shift + i));
        });
      }
    }
  };
  if (is_byte(output.format)) return sweep(static_cast<uint8_t*>(output.data), input.floats().data);
  if (input.format == Format::kInt8) return sweep(output.floats().data, static_cast<int8_t*>(input.data));
  sweep(output.floats().data, static_cast<uint8_t*>(input.data));
}

template <int kCount, class Table>
SAMEBIT_INLINE void look_up_run(const Table& entries, const uint8_t* table, uint8_t* to,
                                const uint8_t* from) {
  if constexpr (kCount < 16) {
    for (int i = 0; i < kCount; ++i) to[i] = table[from[i]];
  } else {
    entries.template look_up<kCount>(to, from);
  }
}

template <class S>
void look_up(const uint8_t* table, const Line& output, const Line& input, int64_t pixels, int64_t channels) {
  if (output.pixel_stride == channels && input.pixel_stride == channels) channels *= std::exchange(pixels, 1);
  const typename S::Table entries(table);
  auto* to = static_cast<uint8_t*>(output.data);
  const auto* from = static_cast<const uint8_t*>(input.data);
  const int64_t to_stride = output.pixel_stride, from_stride = input.pixel_stride;
  for (; pixels > 0; --pixels, to += to_stride, from += from_stride) {
    for_each_byte_run<kVectorBytes<S>>(channels, [&]<int kCount>(int64_t i) SAMEBIT_INLINE_LAMBDA {
      look_up_run<kCount>(entries, table, to + i, from + i);
    });
  }
}

template <class S>
void argmax_bytes(int64_t* output, const Line& input, int64_t pixels, int64_t channels) {
  // A key has the number above the index, which counts down so that the first of equal numbers wins.
  using Keys = Vector<uint16_t, 8>::Type;
  using Bytes = Vector<uint8_t, 8>;
  const uint8_t flip = input.format == Format::kInt8 ? 128 : 0;
  const auto larger = [](Keys a, Keys b) SAMEBIT_INLINE_LAMBDA { return a > b ? a : b; };
  const auto* from = static_cast<const uint8_t*>(input.data);
  for (int64_t p = 0, stride = input.pixel_stride; p < pixels; ++p, from += stride) {
    const auto keys_at = [&](int64_t c) SAMEBIT_INLINE_LAMBDA {
      const Bytes::Type index = Bytes::Type{255, 254, 253, 252, 251, 250, 249, 248} - static_cast<uint8_t>(c);
      return __builtin_bit_cast(Keys, __builtin_shufflevector(index, Bytes::load(from + c) ^ flip, 0, 8, 1, 9,
                                                              2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
    };
    Keys best = keys_at(channels - 8);
    for (int64_t c = 0; c + 8 < channels; c += 8) best = larger(best, keys_at(c));
    best = larger(best, __builtin_shufflevector(best, best, 4, 5, 6, 7, 0, 1, 2, 3));
    best = larger(best, __builtin_shufflevector(best, best, 2, 3, 0, 1, 6, 7, 4, 5));
    output[p] = 255 - (std::max<int>(best[0], best[1]) & 255);
  }
}

template <class S>
void pool_bytes(const Pool& pool, const Image& output, const Image& input, Range rows) {
  const uint8_t flip = input.format == Format::kInt8 ? 128 : 0;
  const int64_t tap_step = pool.x.dilation * input.pixel_stride;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const Range tap_rows = taps_inside(pool.y, y);
    const int64_t first_slot = input.slot(y * pool.y.stride - pool.y.pad + tap_rows.begin * pool.y.dilation);
    auto* to = output.row<uint8_t>(y);
    for (int64_t x = 0; x < pool.x.output; ++x, to += output.pixel_stride) {
      const Range columns = taps_inside(pool.x, x);
      const int64_t left = (x * pool.x.stride - pool.x.pad) * input.pixel_stride;
      for_each_byte_run<kVectorBytes<S>>(pool.channels, [&]<int kCount>(int64_t c) SAMEBIT_INLINE_LAMBDA {
        using Bytes = Vector<uint8_t, kCount>;
        typename Bytes::Type largest = {};
        for (int64_t ky = tap_rows.begin, slot = first_slot; ky < tap_rows.end;
             ++ky, slot += pool.y.dilation) {
          // A ring holds the whole window.
          const uint8_t* row = static_cast<const uint8_t*>(input.data) +
                               (slot < input.ring ? slot : slot - input.ring) * input.row_stride;
          for (int64_t kx = columns.begin; kx < columns.end; ++kx) {
            const typename Bytes::Type value = Bytes::load(row + (left + kx * tap_step + c)) ^ flip;
            largest = value > largest ? value : largest;
          }
        }
        Bytes::store(to + c, largest ^ flip);
      });
    }
  }
}

}  // namespace samebit::kernels
