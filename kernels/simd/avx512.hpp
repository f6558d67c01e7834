#pragma once

// GCC 12 warns about the undefined vectors inside its own intrinsics.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "kernels/simd/batch.hpp"

namespace samebit::kernels {

struct Avx512 : Batch<xsimd::avx512bw> {
  using Part = __mmask16;
  using Halves = Half[kLanes];
  static constexpr int kRegisters = 32;
  static constexpr bool kFreeParts = true;

  using Batch::load;
  using Batch::store;
  static Part first(int64_t lanes) { return lanes >= kLanes ? 0xFFFF : static_cast<Part>((1U << lanes) - 1); }
  static V load(const float* from, Part part) { return _mm512_maskz_loadu_ps(part, from); }
  static void store(float* to, V x, Part part) { _mm512_mask_storeu_ps(to, part, x); }

  static V load(const Half* from) { return _mm512_cvtph_ps(_mm256_loadu_epi16(from)); }
  // Compilers keep these conversions apart from their loads and stores, which on Intel's cores takes one more
  // turn of a multiply-add unit each. Like a masked move, they touch no memory in the lanes left out.
  static void store(Half* to, V x) {
    asm("vcvtps2ph $0, %1, %0" : "=m"(*reinterpret_cast<Halves*>(to)) : "v"(x.data));
  }
  static V load(const Half* from, Part part) {
    __m512 x;
    asm("vcvtph2ps %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*reinterpret_cast<const Halves*>(from)), "Yk"(part));
    return x;
  }
  static void store(Half* to, V x, Part part) {
    asm("vcvtps2ph $0, %1, %0%{%2%}" : "+m"(*reinterpret_cast<Halves*>(to)) : "v"(x.data), "Yk"(part));
  }
  static V round_to_half(V x) { return _mm512_cvtph_ps(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

  static V load(const int8_t* from, Part part = 0xFFFF) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(part, from)));
  }
  static V load(const uint8_t* from, Part part = 0xFFFF) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(part, from)));
  }
  /// Sixteen unsigned bytes, in 16 bits each.
  template <class Words>
  [[gnu::always_inline]] static Words widen_bytes(auto bytes) {
    return __builtin_bit_cast(Words, _mm256_cvtepu8_epi16(__builtin_bit_cast(__m128i, bytes)));
  }
  /// A NaN converts to 0x80000000, whose low byte is 0.
  static __m128i low_bytes(V x) { return _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(x)); }
  static void store(uint8_t* to, V x) { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), low_bytes(x)); }
  static void store(uint8_t* to, V x, Part part) { _mm_mask_storeu_epi8(to, part, low_bytes(x)); }

  /// It is looked up as 128 pairs of entries, since permuting single bytes needs a later extension.
  struct Table {
    __m512i quarters[4];

    explicit Table(const uint8_t* entries) { __builtin_memcpy(quarters, entries, sizeof quarters); }

    template <int kCount>
    [[gnu::always_inline]] void look_up(uint8_t* to, const uint8_t* indices) const {
      constexpr __mmask64 kUsed = ~uint64_t{0} >> (64 - kCount);
      const __m512i index = _mm512_maskz_loadu_epi8(kUsed, indices);
      // For the index in the upper byte of each word.
      const auto pairs_of = [&](__m512i upper) {
        const __m512i pair = _mm512_srli_epi16(upper, 9);
        return _mm512_mask_blend_epi16(_mm512_movepi16_mask(upper),
                                       _mm512_permutex2var_epi16(quarters[0], pair, quarters[1]),
                                       _mm512_permutex2var_epi16(quarters[2], pair, quarters[3]));
      };
      // Each byte then picks the first or the second entry from its word.
      const __m512i words = _mm512_set4_epi32(0x0E0E0C0C, 0x0A0A0808, 0x06060404, 0x02020000);
      const __m512i pick = _mm512_or_si512(words, _mm512_and_si512(index, _mm512_set1_epi8(1)));
      const __m512i even = _mm512_shuffle_epi8(pairs_of(_mm512_slli_epi16(index, 8)), pick);
      _mm512_mask_storeu_epi8(to, kUsed,
                              _mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAA, pairs_of(index), pick));
    }
  };

  static V fma(V a, V b, V c) { return _mm512_fmadd_ps(a, b, c); }
  /// Of the two neighbours of an inexact result, the one whose last bit is set.
  static V fma_to_odd(V a, V b, V c) {
    const __m512 down = _mm512_fmadd_round_ps(a, b, c, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    const __m512 up = _mm512_fmadd_round_ps(a, b, c, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
    return _mm512_mask_mov_ps(up, _mm512_test_epi32_mask(bits(down), _mm512_set1_epi32(1)), down);
  }
  static V abs(V x) { return _mm512_abs_ps(x); }
  static V floor(V x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF); }
  static V ceil(V x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF); }
  static V round(V x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT); }
  static unsigned nonzero_lanes(V x) { return _mm512_cmp_ps_mask(x, V(0.0F), _CMP_NEQ_UQ); }
  static Mask is_nan(V x) { return _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q); }

  // x86's min and max give their second operand on a tie or a NaN.
  static V at_least(V x, V low) { return _mm512_max_ps(low, x); }
  static V at_most(V x, V high) { return _mm512_min_ps(high, x); }
  // VRANGEPS orders the zeros, but drops a NaN; the sum stands in for it there.
  static V minimum(V a, V b) {
    return _mm512_mask_range_ps(a + b, _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), a, b, 4);
  }
  static V maximum(V a, V b) {
    return _mm512_mask_range_ps(a + b, _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), a, b, 5);
  }

  static Int bits(V x) { return _mm512_castps_si512(x); }
  static V from_bits(Int x) { return _mm512_castsi512_ps(x); }

  static V permute(V x, Int index) { return _mm512_permutexvar_ps(index, x); }

  template <class Combine>
  [[gnu::always_inline]] static float fold(V x, Combine combine) {
    x = combine(x, _mm512_shuffle_f32x4(x, x, 0x4E));
    x = combine(x, _mm512_shuffle_f32x4(x, x, 0xB1));
    x = combine(x, _mm512_permute_ps(x, 0x4E));
    return _mm512_cvtss_f32(combine(x, _mm512_permute_ps(x, 0xB1)));
  }

  [[gnu::always_inline]] static void transpose(V* rows) {
    // Four rounds of the perfect shuffle.
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) {
      V next[16];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        next[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
        next[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) rows[i] = next[i];
    }
  }
};

}  // namespace samebit::kernels
