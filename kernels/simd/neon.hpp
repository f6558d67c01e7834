#pragma once

#include <arm_neon.h>

#include "kernels/simd/batch.hpp"

// xsimd 8.1 divides floats with a refined reciprocal estimate, even on 64-bit Arm. Its `/` goes through this.
template <>
[[gnu::always_inline]] inline xsimd::batch<float, xsimd::neon64>&
xsimd::batch<float, xsimd::neon64>::operator/=(const batch& other) noexcept {
  return *this = vdivq_f32(*this, other);
}

namespace samebit::kernels {

struct Neon : Batch<xsimd::neon64> {
  using Part = int64_t;
  static constexpr int kRegisters = 32;
  static constexpr bool kFreeParts = false;
  static constexpr bool kBranchesOnParts = true;

  using Batch::load;
  using Batch::store;
  static Part first(int64_t lanes) { return lanes; }
  [[gnu::always_inline]] static V load(const float* from, Part part) {
    if (part >= kLanes) return load(from);
    float32x4_t x = vdupq_n_f32(0);
    if (part > 0) x = vld1q_lane_f32(from, x, 0);
    if (part > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (part > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
  }
  [[gnu::always_inline]] static void store(float* to, V x, Part part) {
    if (part >= kLanes) return store(to, x);
    if (part > 0) vst1q_lane_f32(to, x, 0);
    if (part > 1) vst1q_lane_f32(to + 1, x, 1);
    if (part > 2) vst1q_lane_f32(to + 2, x, 2);
  }

  static V load(const Half* from) { return load(from, kLanes); }
  static void store(Half* to, V x) { store(to, x, kLanes); }
  [[gnu::always_inline]] static V load(const Half* from, Part part) {
    return vcvt_f32_f16(load_halves(from, part));
  }
  [[gnu::always_inline]] static void store(Half* to, V x, Part part) {
    store_halves(to, vcvt_f16_f32(x), part);
  }
  static V round_to_half(V x) { return vcvt_f32_f16(vcvt_f16_f32(x)); }

  [[gnu::always_inline]] static float16x4_t load_halves(const Half* from, Part part) {
    uint64_t bits = 0;
    if (part >= kLanes) {
      __builtin_memcpy(&bits, from, sizeof(bits));
    } else {
      while (part-- > 0) bits = bits << 16 | static_cast<uint16_t>(from[part]);
    }
    return vcreate_f16(bits);
  }
  [[gnu::always_inline]] static void store_halves(Half* to, float16x4_t x, Part part) {
    if (part >= kLanes) {
      __builtin_memcpy(to, &x, sizeof(x));
      return;
    }
    uint64_t bits = vget_lane_u64(vreinterpret_u64_f16(x), 0);
    for (; part > 0; --part, bits >>= 16) *to++ = static_cast<Half>(bits & 0xFFFF);
  }

  static V fma(V a, V b, V c) { return vfmaq_f32(c, a, b); }
  static V sqrt(V x) { return vsqrtq_f32(x); }  // xsimd's is an estimate too.
  [[gnu::always_inline]] static float lane(V x, int index) { return x.data[index]; }
  static V abs(V x) { return vabsq_f32(x); }
  static V floor(V x) { return vrndmq_f32(x); }
  static V ceil(V x) { return vrndpq_f32(x); }
  static V round(V x) { return vrndnq_f32(x); }
  static Mask is_nan(V x) { return vmvnq_u32(vceqq_f32(x, x)); }

  static V at_least(V x, V low) { return select(x < low, low, x); }
  static V at_most(V x, V high) { return select(x > high, high, x); }
  static V minimum(V a, V b) { return vminq_f32(a, b); }
  static V maximum(V a, V b) { return vmaxq_f32(a, b); }

  static Int bits(V x) { return vreinterpretq_s32_f32(x); }
  static V from_bits(Int x) { return vreinterpretq_f32_s32(x); }

  static V permute(V x, Int index) {
    const int32x4_t bytes = vmlaq_n_s32(vdupq_n_s32(0x03020100), index, 0x04040404);
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(x), vreinterpretq_u8_s32(bytes)));
  }

  template <class Combine>
  [[gnu::always_inline]] static float fold(V x, Combine combine) {
    x = combine(x, vextq_f32(x, x, 2));
    return vgetq_lane_f32(combine(x, vrev64q_f32(x)), 0);
  }

  [[gnu::always_inline]] static void transpose(V* rows) {
    const float32x4_t a = vzip1q_f32(rows[0], rows[2]);
    const float32x4_t b = vzip1q_f32(rows[1], rows[3]);
    const float32x4_t c = vzip2q_f32(rows[0], rows[2]);
    const float32x4_t d = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(a, b);
    rows[1] = vzip2q_f32(a, b);
    rows[2] = vzip1q_f32(c, d);
    rows[3] = vzip2q_f32(c, d);
  }
};

}  // namespace samebit::kernels
