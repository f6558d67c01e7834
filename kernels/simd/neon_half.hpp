#pragma once

#include "kernels/simd/neon.hpp"

namespace samebit::kernels {

/// The fp16 arithmetic of ARMv8.2, on eight lanes (see half_math.hpp).
struct NeonHalf {
  /// A type of its own, so that no kernel compiled for ARMv8.2 is linked in place of Neon's.
  struct Floats : Neon {};
  using Wide = Floats;
  using Element = float16_t;
  using Mask = uint16x8_t;
  using Part = int64_t;
  static constexpr int kLanes = 8;
  static constexpr int kRegisters = 32;
  static constexpr bool kFreeParts = false;
  static constexpr bool kBranchesOnParts = true;
  static constexpr bool kMultipliesByLane = true;
  static constexpr bool kHasIeeeMaximum = true;

  struct V {
    float16x8_t lanes;

    V() = default;
    V(float16x8_t x) : lanes(x) {}  // NOLINT(google-explicit-constructor)
    template <class Number>
    explicit V(Number x) : lanes(vdupq_n_f16(static_cast<Element>(x))) {}
    V operator+(V x) const { return vaddq_f16(lanes, x.lanes); }
    V operator-(V x) const { return vsubq_f16(lanes, x.lanes); }
    V operator*(V x) const { return vmulq_f16(lanes, x.lanes); }
    V operator/(V x) const { return vdivq_f16(lanes, x.lanes); }
    Mask operator<(V x) const { return vcltq_f16(lanes, x.lanes); }
    Mask operator<=(V x) const { return vcleq_f16(lanes, x.lanes); }
    Mask operator==(V x) const { return vceqq_f16(lanes, x.lanes); }
  };

  static V load(const void* from) { return vld1q_f16(static_cast<const Element*>(from)); }
  static void store(void* to, V x) { vst1q_f16(static_cast<Element*>(to), x.lanes); }
  static Part first(int64_t lanes) { return lanes; }
  [[gnu::always_inline]] static V load(const void* from, Part part) {
    if (part >= kLanes) return load(from);
    const auto* halves = static_cast<const Half*>(from);
    return vcombine_f16(Neon::load_halves(halves, part), Neon::load_halves(halves + 4, part - 4));
  }
  [[gnu::always_inline]] static void store(void* to, V x, Part part) {
    if (part >= kLanes) return store(to, x);
    Neon::store_halves(static_cast<Half*>(to), vget_low_f16(x.lanes), part);
    Neon::store_halves(static_cast<Half*>(to) + 4, vget_high_f16(x.lanes), part - 4);
  }

  template <int kCount>
  [[gnu::always_inline]] static void store_column(Half* to, int64_t stride, const V (&x)[kCount],
                                                  int64_t lanes) {
    uint8x16_t bytes[kCount];
    SAMEBIT_UNROLL
    for (int i = 0; i < kCount; ++i) bytes[i] = vreinterpretq_u8_f16(x[i].lanes);
    Wide::store_bytes<8, 2>(to, stride, bytes, lanes * 2);
  }

  /// Floats are narrowed as they are loaded, and widened as they are stored.
  static V load(const float* from) { return narrow(Wide::load(from), Wide::load(from + 4)); }
  static V load(const float* from, Part part) {
    return narrow(Wide::load(from, part), Wide::load(from + 4, part - 4));
  }
  static void store(float* to, V x, Part part = kLanes) {
    Wide::store(to, widen(x, 0), part);
    Wide::store(to + 4, widen(x, 1), part - 4);
  }

  // As in Neon. A factor that is taken by lane must be in one of the first sixteen registers.
  [[gnu::always_inline]] static V load_in_order(const std::byte* from) {
    float16x8_t x;
    asm volatile("ldr %q0, %1" : "=w"(x) : "m"(*reinterpret_cast<const float16x8_t*>(from)));
    return x;
  }
  [[gnu::always_inline]] static V load_first_in_order(const std::byte* from) {
    float16x8_t x;
    asm volatile("ldr %h0, %1" : "=x"(x) : "m"(*reinterpret_cast<const Element*>(from)));
    return x;
  }
  [[gnu::always_inline]] static V multiply_by_first(V a, V b) {
    float16x8_t product;
    asm volatile("fmul %0.8h, %1.8h, %2.h[0]" : "=w"(product) : "w"(a.lanes), "x"(b.lanes));
    return product;
  }
  template <int kLane>
  [[gnu::always_inline]] static V fma_by_lane(V a, V b, V c) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(c.lanes) : "w"(a.lanes), "x"(b.lanes), "n"(kLane));
    return c;
  }

  /// The places of those lanes' bytes, for `permute`.
  static uint8x16_t load(const int32_t* lanes) {
    const uint16x8_t index =
        vreinterpretq_u16_s16(vcombine_s16(vmovn_s32(vld1q_s32(lanes)), vmovn_s32(vld1q_s32(lanes + 4))));
    return vreinterpretq_u8_u16(vmlaq_n_u16(vdupq_n_u16(0x0100), index, 0x0202));
  }
  static V permute(V x, uint8x16_t bytes) {
    return vreinterpretq_f16_u8(vqtbl1q_u8(vreinterpretq_u8_f16(x.lanes), bytes));
  }

  static V rounded(V x) { return x; }
  static V round_to_half(V x) { return x; }
  static V half_power_of_two(V x) {
    return vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(x.lanes), 10));
  }

  static Wide::V widen(V x, int part) {
    return part == 0 ? vcvt_f32_f16(vget_low_f16(x.lanes)) : vcvt_high_f32_f16(x.lanes);
  }
  static V narrow(Wide::V low, Wide::V high) { return vcvt_high_f16_f32(vcvt_f16_f32(low), high); }

  static V fma(V a, V b, V c) { return vfmaq_f16(c.lanes, a.lanes, b.lanes); }
  static V sqrt(V x) { return vsqrtq_f16(x.lanes); }
  static V negate(V x) { return vnegq_f16(x.lanes); }
  static V abs(V x) { return vabsq_f16(x.lanes); }
  static V floor(V x) { return vrndmq_f16(x.lanes); }
  static V ceil(V x) { return vrndpq_f16(x.lanes); }
  static V round(V x) { return vrndnq_f16(x.lanes); }
  static V select(Mask mask, V a, V b) { return vbslq_f16(mask, a.lanes, b.lanes); }
  static Mask is_nan(V x) { return vmvnq_u16(vceqq_f16(x.lanes, x.lanes)); }

  static V at_least(V x, V low) { return select(x < low, low, x); }
  static V at_most(V x, V high) { return select(high < x, high, x); }
  static V minimum(V a, V b) { return vminq_f16(a.lanes, b.lanes); }
  static V maximum(V a, V b) { return vmaxq_f16(a.lanes, b.lanes); }
};

}  // namespace samebit::kernels
