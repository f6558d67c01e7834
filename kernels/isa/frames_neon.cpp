#include "kernels/frame_scores.hpp"
#include "kernels/simd/neon.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Neon {
  [[gnu::always_inline]] static V gather(const float* from, Int index) {
    const int32x4_t at = index;
    return float32x4_t{from[at[0]], from[at[1]], from[at[2]], from[at[3]]};
  }
  [[gnu::always_inline]] static Int words(const uint8_t* from, Int offset, int32_t last) {
    const int32x4_t start = vminq_s32(offset, vdupq_n_s32(last));
    const auto word = [from](int32_t at) {
      int32_t bits = 0;
      __builtin_memcpy(&bits, from + at, sizeof(bits));
      return bits;
    };
    // A negative count shifts to the right.
    return vshlq_s32(int32x4_t{word(start[0]), word(start[1]), word(start[2]), word(start[3])},
                     vshlq_n_s32(vsubq_s32(start, offset), 3));
  }
  static void store_bytes(uint8_t* to, V x) {
    const uint16x4_t halves = vmovn_u32(vcvtq_u32_f32(x));
    const uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(halves, halves))), 0);
    __builtin_memcpy(to, &bytes, sizeof(bytes));
  }
};

}  // namespace

constinit const FrameKernels kNeonFrameKernels = make_frame_kernels<Lanes>();

}  // namespace samebit::kernels
