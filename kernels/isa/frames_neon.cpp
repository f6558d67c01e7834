#include "kernels/frames/scores.hpp"
#include "kernels/simd/neon.hpp"

namespace samebit::kernels {
namespace {

struct Lanes : Neon {
  [[gnu::always_inline]] static Int load_words(const void* from, Int offset) {
    const auto word = [&](int lane) {
      int32_t bits = 0;
      __builtin_memcpy(&bits, static_cast<const uint8_t*>(from) + offset.data[lane], sizeof(bits));
      return bits;
    };
    return int32x4_t{word(0), word(1), word(2), word(3)};
  }
  [[gnu::always_inline]] static Int words(const uint8_t* from, Int offset, int32_t last) {
    const int32x4_t start = vminq_s32(offset, vdupq_n_s32(last));
    // A negative count shifts to the right.
    return vshlq_s32(load_words(from, start), vshlq_n_s32(vsubq_s32(start, offset), 3));
  }
  [[gnu::always_inline]] static V byte_of(Int word, int position) {
    const int32x4_t bytes = vaddq_s32(int32x4_t{0, 4, 8, 12}, vdupq_n_s32(~0xFF | position));
    return vcvtq_f32_u32(
        vreinterpretq_u32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(word), vreinterpretq_u8_s32(bytes))));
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
