#pragma once

#include "kernels/int8.hpp"
#include "kernels/neon/lane_tile.hpp"
#include "kernels/simd/neon.hpp"

/// NEON's three sets of integer dot products (see int8/microkernel.hpp). The newer instructions are named in
/// assembly, so that the compiler cannot put them in code that older CPUs run.
namespace samebit::kernels {

struct NeonBytes {
  using S = Neon;
  static constexpr int kTermBytes = 1;
  static constexpr bool kIsSigned = true;
  static constexpr int kPanelVectors = 4;

  SAMEBIT_INLINE static const int8_t* terms_at(const std::byte* address) {
    return reinterpret_cast<const int8_t*>(address);
  }
};

/// Armv8.0 adds two products in 16 bits, which holds all but -128 * -128 twice.
struct NeonPairs : NeonBytes {
  static constexpr int kGroup = 2, kTurn = 4;
  static constexpr int tile_pixels(int vectors) { return vectors > 2 ? 4 : 8; }

  template <int kPixels, int kVectors>
  SAMEBIT_INLINE static void add_products(Tile<Neon, kPixels, kVectors>& tile, const Int8Conv& conv,
                                          const std::byte* const* sources, int64_t offset,
                                          const std::byte* weights, const int32_t* start,
                                          Lookahead::Stream& /*ahead*/) {
    start_from(tile, start);
    const auto add_runs = [&](auto keeps_apart) SAMEBIT_INLINE_LAMBDA {
      for (const TermRun* run = conv.runs; run != conv.runs_end; ++run) {
        const int64_t end = offset + run->offset + run->length;
        for (int64_t k = offset + run->offset; k != end; k += kTurn, weights += 16 * kVectors) {
          int8x8_t rows[2 * kVectors];
          SAMEBIT_UNROLL
          for (int i = 0; i < 2 * kVectors; ++i) rows[i] = vld1_s8(terms_at(weights + 8 * i));
          SAMEBIT_UNROLL
          for (int p = 0; p < kPixels; ++p) add_pixel<keeps_apart>(tile.sums[p], sources[p] + k, rows);
        }
      }
    };
    conv.has_lowest_weight ? add_runs(std::true_type{}) : add_runs(std::false_type{});
  }

 private:
  template <bool kKeepsApart, int kVectors>
  SAMEBIT_INLINE static void add_pixel(Neon::V (&sums)[kVectors], const std::byte* terms,
                                       const int8x8_t* rows) {
    int16_t pairs[2];
    std::memcpy(&pairs[0], terms, 2);
    std::memcpy(&pairs[1], terms + 2, 2);
    const int8x8_t first = vreinterpret_s8_s16(vdup_n_s16(pairs[0]));
    const int8x8_t second = vreinterpret_s8_s16(vdup_n_s16(pairs[1]));
    const auto add = [&](int v, int16x8_t products) SAMEBIT_INLINE_LAMBDA {
      asm volatile("sadalp %0.4s, %1.8h" : "+w"(sums[v].data) : "w"(products));
    };
    int16x8_t products[kVectors];
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products[v]) : "w"(rows[v]), "w"(first));
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (kKeepsApart) add(v, std::exchange(products[v], vdupq_n_s16(0)));
      asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products[v]) : "w"(rows[kVectors + v]), "w"(second));
    }
    SAMEBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) add(v, products[v]);
  }
};

/// `sdot` takes four terms from one lane, as fp32's multiply-add takes one. So they share their tile.
struct NeonDot : NeonBytes {
  static constexpr int kGroup = 4, kTurn = 4;
  static constexpr int tile_pixels(int vectors) { return vectors > 2 ? 6 : 8; }

  struct Words : Neon {
    template <int kLane>
    [[gnu::always_inline]] static V fma_by_lane(V weights, V inputs, V sum) {
      asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sum.data)
                   : "w"(weights.data), "w"(inputs.data), "n"(kLane));
      return sum;
    }
  };

  template <int kPixels, int kVectors>
  SAMEBIT_INLINE static void add_products(Tile<Neon, kPixels, kVectors>& tile, const Int8Conv& conv,
                                          const std::byte* const* sources, int64_t offset,
                                          const std::byte* weights, const int32_t* start,
                                          Lookahead::Stream& ahead) {
    LaneTile<Words, kPixels, kVectors> words;
    words.clear();

    TermCursor<kPixels> at{.weights = weights, .ahead = ahead};
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) at.input[p] = sources[p];
    const TermRun* run = conv.runs;
    const bool has_terms = run != conv.runs_end;
    at.offset = has_terms ? offset + run->offset : 0;
    for (int64_t count = words.start_from(start, at, has_terms ? run->length >> 2 : 0); has_terms;
         count = run->length >> 2) {
      words.extend(at, count);
      if (++run == conv.runs_end) break;
      at.offset = offset + run->offset;
    }
    ahead = at.ahead;
    tile.clear();
    tile.update([&](auto, int p, int v) SAMEBIT_INLINE_LAMBDA { return words.sums[p][v]; });
  }
};

/// `smmla` multiplies eight terms of two pixels by those of two channels.
struct NeonI8mm : NeonBytes {
  static constexpr int kGroup = 8, kTurn = 8;
  static constexpr int tile_pixels(int vectors) { return vectors > 2 ? 6 : 8; }

  template <int kPixels, int kVectors>
  SAMEBIT_INLINE static void add_products(Tile<Neon, kPixels, kVectors>& tile, const Int8Conv& conv,
                                          const std::byte* const* sources, int64_t offset,
                                          const std::byte* weights, const int32_t* start,
                                          Lookahead::Stream& /*ahead*/) {
    start_from(tile, start);
    constexpr int kPairs = (kPixels + 1) / 2;
    const auto partner = [](int pair) { return std::min(2 * pair + 1, kPixels - 1); };
    const std::byte* input[kPixels];
    SAMEBIT_UNROLL
    for (int p = 0; p < kPixels; ++p) input[p] = sources[p];
    Tile<Neon, kPairs, 2 * kVectors> squares;
    squares.clear();
    squares.update([&](auto, int pair, int i) SAMEBIT_INLINE_LAMBDA {
      return halves(tile.sums[2 * pair][i / 2], tile.sums[partner(pair)][i / 2], i % 2);
    });
    for (const TermRun* run = conv.runs; run != conv.runs_end; ++run) {
      const int64_t end = offset + run->offset + run->length;
      for (int64_t k = offset + run->offset; k != end; k += kTurn, weights += 32 * kVectors) {
        int8x16_t terms[kPairs];
        SAMEBIT_UNROLL
        for (int pair = 0; pair < kPairs; ++pair)
          terms[pair] = vcombine_s8(vld1_s8(terms_at(input[2 * pair] + k)),
                                    vld1_s8(terms_at(input[partner(pair)] + k)));
        SAMEBIT_UNROLL
        for (int i = 0; i < 2 * kVectors; ++i) {
          const Neon::V row = Neon::load_in_order(weights + 16 * i);
          SAMEBIT_UNROLL
          for (int pair = 0; pair < kPairs; ++pair) {
            asm volatile(".arch armv8.2-a+i8mm\n\tsmmla %0.4s, %1.16b, %2.16b"
                         : "+w"(squares.sums[pair][i].data)
                         : "w"(terms[pair]), "w"(row.data));
          }
        }
      }
    }
    tile.update([&](auto, int p, int v) SAMEBIT_INLINE_LAMBDA {
      return halves(squares.sums[p / 2][2 * v], squares.sums[p / 2][2 * v + 1], p % 2);
    });
  }

 private:
  /// The lower or the upper halves of two vectors.
  SAMEBIT_INLINE static Neon::V halves(Neon::V a, Neon::V b, bool upper) {
    const float64x2_t x = vreinterpretq_f64_f32(a), y = vreinterpretq_f64_f32(b);
    return vreinterpretq_f32_f64(upper ? vzip2q_f64(x, y) : vzip1q_f64(x, y));
  }
};

}  // namespace samebit::kernels
