#pragma once

#include <immintrin.h>

#include <cstdint>

namespace samebit::kernels {

/// Eight words from these offsets in bytes. The gather instructions take three times as long on Intel from
/// Skylake to Ice Lake, since their microcode was patched.
[[gnu::always_inline]] inline __m256i load_eight_words(const void* from, __m256i offset) {
  alignas(32) int32_t stored[8];
  _mm256_store_si256(reinterpret_cast<__m256i*>(stored), offset);
  const int32_t* offsets = stored;
  asm("" : "+r"(offsets));  // Loading the offsets is quicker than extracting them from their vector.
  const auto word = [&](int lane) {
    return _mm256_broadcastd_epi32(_mm_loadu_si32(static_cast<const uint8_t*>(from) + offsets[lane]));
  };
  const auto pair = [&](int lane) { return _mm256_blend_epi32(word(lane), word(lane + 1), 0xAA); };
  return _mm256_blend_epi32(_mm256_blend_epi32(pair(0), pair(2), 0xCC),
                            _mm256_blend_epi32(pair(4), pair(6), 0xCC), 0xF0);
}

}  // namespace samebit::kernels
