#include "kernels/frames/scores.hpp"
#include "kernels/simd/avx512.hpp"
// This comes after avx512.hpp, which must be the first to include the intrinsics.
#include "kernels/isa/frames_x86.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Avx512 {
  [[gnu::always_inline]] static Int load_words(const void* from, Int offset) {
    return _mm512_inserti32x8(_mm512_castsi256_si512(load_eight_words(from, _mm512_castsi512_si256(offset))),
                              load_eight_words(from, _mm512_extracti32x8_epi32(offset, 1)), 1);
  }
  [[gnu::always_inline]] static Int words(const uint8_t* from, Int offset, int32_t last) {
    const Int start = _mm512_min_epi32(offset, Int(last));
    return _mm512_srlv_epi32(load_words(from, start), (offset - start) << 3);
  }
  static V byte_of(Int word, int position) {
    return to_float(_mm512_shuffle_epi8(word, Int(_mm512_setr4_epi32(0, 4, 8, 12)) + Int(~0xFF | position)));
  }
  static void store_bytes(uint8_t* to, V x) {
    _mm_storeu_epi8(to, _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(x)));
  }
};

}  // namespace

constinit const FrameKernels kAvx512FrameKernels = make_frame_kernels<Lanes>();

}  // namespace samebit::kernels
