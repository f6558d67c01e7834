#include "kernels/frame_scores.hpp"
#include "kernels/simd/avx2.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Avx2 {
  static V gather(const float* from, Int index) { return _mm256_i32gather_ps(from, index, 4); }
  static Int words(const uint8_t* from, Int offset, int32_t last) {
    const Int start = _mm256_min_epi32(offset, Int(last));
    return _mm256_srlv_epi32(_mm256_i32gather_epi32(reinterpret_cast<const int*>(from), start, 1),
                             (offset - start) << 3);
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
