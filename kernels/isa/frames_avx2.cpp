#include "kernels/frames/scores.hpp"
#include "kernels/isa/frames_x86.hpp"
#include "kernels/simd/avx2.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Avx2 {
  [[gnu::always_inline]] static Int load_words(const void* from, Int offset) {
    return load_eight_words(from, offset);
  }
  [[gnu::always_inline]] static Int words(const uint8_t* from, Int offset, int32_t last) {
    const Int start = _mm256_min_epi32(offset, Int(last));
    return _mm256_srlv_epi32(load_words(from, start), (offset - start) << 3);
  }
  static V byte_of(Int word, int position) {
    const Int starts = _mm256_setr_epi32(0, 4, 8, 12, 0, 4, 8, 12);
    return to_float(_mm256_shuffle_epi8(word, starts + Int(~0xFF | position)));
  }
  static void store_bytes(uint8_t* to, V x) {
    const __m256i whole = _mm256_cvttps_epi32(x);
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storeu_si64(to, _mm_packus_epi16(halves, halves));
  }
};

}  // namespace

constinit const FrameKernels kAvx2FrameKernels = make_frame_kernels<Lanes>();

}  // namespace samebit::kernels
