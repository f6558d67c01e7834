#include "kernels/frame_scores.hpp"
#include "kernels/simd/avx512.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Avx512 {
  static V gather(const float* from, Int index) { return _mm512_i32gather_ps(index, from, 4); }
  static Int words(const uint8_t* from, Int offset, int32_t last) {
    const Int start = _mm512_min_epi32(offset, Int(last));
    return _mm512_srlv_epi32(_mm512_i32gather_epi32(start, from, 1), (offset - start) << 3);
  }
  static void store_bytes(uint8_t* to, V x) {
    _mm_storeu_epi8(to, _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(x)));
  }
};

}  // namespace

constinit const FrameKernels kAvx512FrameKernels = make_frame_kernels<Lanes>();

}  // namespace samebit::kernels
