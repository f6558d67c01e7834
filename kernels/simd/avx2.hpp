#pragma once

#include <immintrin.h>

#include "kernels/simd/batch.hpp"

namespace samebit::kernels {

struct Avx2 : Batch<xsimd::avx2> {
  /// A count of lanes rather than a mask, which would take one of the sixteen registers.
  using Part = int64_t;
  static constexpr int kRegisters = 16;
  static constexpr bool kFreeParts = false;

  using Batch::load;
  using Batch::store;
  static Part first(int64_t lanes) { return lanes; }
  static V load(const float* from, Part part) {
    return part >= kLanes ? load(from) : V(_mm256_maskload_ps(from, mask_of(part)));
  }
  /// In pieces, because a masked store takes dozens of cycles on AMD before Zen 5.
  [[gnu::always_inline]] static void store(float* to, V x, Part part) {
    if (part >= kLanes) return store(to, x);
    __m128 rest = _mm256_castps256_ps128(x);
    if (part & 4) {
      _mm_storeu_ps(to, rest);
      rest = _mm256_extractf128_ps(x, 1);
      to += 4;
    }
    if (part & 2) {
      _mm_storeu_si64(to, _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
      to += 2;
    }
    if (part & 1) _mm_store_ss(to, rest);
  }

  static V load(const Half* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  static void store(Half* to, V x) { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), narrow(x)); }
  [[gnu::always_inline]] static V load(const Half* from, Part part) {
    if (part >= kLanes) return load(from);
    __m128i x = _mm_cvtsi32_si128(part & 1 ? static_cast<int>(from[part - 1]) : 0);
    if (part & 2) x = _mm_unpacklo_epi32(_mm_loadu_si32(from + (part & 4)), x);
    if (part & 4) x = _mm_unpacklo_epi64(_mm_loadu_si64(from), x);
    return _mm256_cvtph_ps(x);
  }
  [[gnu::always_inline]] static void store(Half* to, V x, Part part) {
    if (part >= kLanes) return store(to, x);
    __m128i rest = narrow(x);
    if (part & 4) {
      _mm_storeu_si64(to, rest);
      rest = _mm_srli_si128(rest, 8);
    }
    if (part & 2) {
      _mm_storeu_si32(to + (part & 4), rest);
      rest = _mm_srli_si128(rest, 4);
    }
    if (part & 1) to[part - 1] = static_cast<Half>(_mm_extract_epi16(rest, 0));
  }
  static __m128i narrow(V x) { return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
  static V round_to_half(V x) { return _mm256_cvtph_ps(narrow(x)); }

  static V load(const int8_t* from) { return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))); }
  static V load(const uint8_t* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
  }
  /// Sixteen unsigned bytes, in 16 bits each.
  template <class Words>
  [[gnu::always_inline]] static Words widen_bytes(auto bytes) {
    return __builtin_bit_cast(Words, _mm256_cvtepu8_epi16(__builtin_bit_cast(__m128i, bytes)));
  }
  /// A NaN converts to 0x80000000, whose low byte is 0.
  static void store(uint8_t* to, V x) {
    const __m256i low = _mm256_shuffle_epi8(_mm256_cvtps_epi32(x), _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
  }

  static V nearest_integers(V x) { return from_bits(_mm256_cvtps_epi32(x)); }
  [[gnu::always_inline]] static __m256i low_bytes(const V (&row)[4]) {
    // Packing saturates a NaN's integer to 0x8000, and leaves those in the range of bytes as they are.
    const auto words = [&](int v) __attribute__((always_inline)) {
      return _mm256_and_si256(_mm256_packs_epi32(bits(row[v]), bits(row[v + 1])), _mm256_set1_epi16(255));
    };
    return _mm256_permutevar8x32_epi32(_mm256_packus_epi16(words(0), words(2)),
                                       _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }
  [[gnu::always_inline]] static void store_row(uint8_t* to, __m256i bytes) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), bytes);
  }
  [[gnu::always_inline]] static void store_apart(uint8_t* const (&to)[4], __m256i bytes) {
    const __m256 all = from_bits(bytes);
    const __m128 halves[] = {_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1)};
#pragma GCC unroll 2
    for (int64_t i = 0; i < 2; ++i) {
      _mm_storeu_si64(to[2 * i], _mm_castps_si128(halves[i]));
      _mm_storeh_pi(reinterpret_cast<__m64*>(to[2 * i + 1]), halves[i]);
    }
  }

  /// A shuffle looks up sixteen entries, and gives 0 for a negative index. So each row holds its difference
  /// from the one before it, and the rows up to an index's own add up to its entry.
  struct Table {
    __m256i rows[16];

    explicit Table(const uint8_t* entries) {
      const auto row = [&](int64_t i) {
        return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(entries) + i));
      };
      for (int i = 0; i < 16; ++i) rows[i] = i % 8 == 0 ? row(i) : _mm256_xor_si256(row(i), row(i - 1));
    }

    template <int kCount>
    [[gnu::always_inline]] void look_up(uint8_t* to, const uint8_t* indices) const {
      __m256i whole = _mm256_setzero_si256();
      __builtin_memcpy(&whole, indices, kCount);
      __m256i index = _mm256_and_si256(whole, _mm256_set1_epi8(127));
      __m256i low = _mm256_setzero_si256(), high = low;
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i, index = _mm256_sub_epi8(index, _mm256_set1_epi8(16))) {
        low = _mm256_xor_si256(low, _mm256_shuffle_epi8(rows[i], index));
        high = _mm256_xor_si256(high, _mm256_shuffle_epi8(rows[i + 8], index));
      }
      const __m256i found = _mm256_blendv_epi8(low, high, whole);
      __builtin_memcpy(to, &found, kCount);
    }
  };

  static V fma(V a, V b, V c) { return _mm256_fmadd_ps(a, b, c); }
  static V abs(V x) { return _mm256_andnot_ps(V(-0.0F), x); }
  static V floor(V x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF); }
  static V ceil(V x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF); }
  static V round(V x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT); }
  /// A bit for each lane that is not zero. A NaN is not.
  static unsigned nonzero_lanes(V x) { return _mm256_movemask_ps(_mm256_cmp_ps(x, V(0.0F), _CMP_NEQ_UQ)); }
  static Mask is_nan(V x) { return _mm256_cmp_ps(x, x, _CMP_UNORD_Q); }

  // x86's min and max give their second operand on a tie or a NaN.
  static V at_least(V x, V low) { return _mm256_max_ps(low, x); }
  static V at_most(V x, V high) { return _mm256_min_ps(high, x); }
  static V minimum(V a, V b) { return at_most(a, b) | at_most(b, a); }
  static V maximum(V a, V b) {
    return (at_least(a, b) & at_least(b, a)) | V(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }

  static Int bits(V x) { return _mm256_castps_si256(x); }
  static V from_bits(Int x) { return _mm256_castsi256_ps(x); }

  static V permute(V x, Int index) { return _mm256_permutevar8x32_ps(x, index); }

  template <class Combine>
  [[gnu::always_inline]] static float fold(V x, Combine combine) {
    x = combine(x, _mm256_permute2f128_ps(x, x, 1));
    x = combine(x, _mm256_permute_ps(x, 0x4E));
    return _mm256_cvtss_f32(combine(x, _mm256_permute_ps(x, 0xB1)));
  }

  [[gnu::always_inline]] static void transpose(V* rows) {
    V quads[8];
#pragma GCC unroll 2
    for (int i = 0; i < 8; i += 4) {
      const __m256 a = _mm256_unpacklo_ps(rows[i], rows[i + 2]);
      const __m256 b = _mm256_unpacklo_ps(rows[i + 1], rows[i + 3]);
      const __m256 c = _mm256_unpackhi_ps(rows[i], rows[i + 2]);
      const __m256 d = _mm256_unpackhi_ps(rows[i + 1], rows[i + 3]);
      quads[i] = _mm256_unpacklo_ps(a, b);
      quads[i + 1] = _mm256_unpackhi_ps(a, b);
      quads[i + 2] = _mm256_unpacklo_ps(c, d);
      quads[i + 3] = _mm256_unpackhi_ps(c, d);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
      rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
  }

 private:
  static __m256i mask_of(Part part) {
    static constexpr int32_t kWindow[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(kWindow + kLanes - part));
  }
};

}  // namespace samebit::kernels
