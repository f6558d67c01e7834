#pragma once

#include <arm_neon.h>

#include "kernels/simd/batch.hpp"
#include "kernels/simd/lanes.hpp"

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
  static constexpr bool kMultipliesByLane = true;
  static constexpr bool kHasIeeeMaximum = true;  ///< In one instruction, where `at_least` takes two.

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

  /// Stores the first `lanes` of each vector, a `stride` of bytes apart. The branches serve all of them.
  template <class T, int kCount>
  [[gnu::always_inline]] static void store_column(T* to, int64_t stride, const V (&x)[kCount],
                                                  int64_t lanes) {
    uint8x16_t bytes[kCount];
    SAMEBIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      bytes[i] = sizeof(T) == sizeof(float)
                     ? vreinterpretq_u8_f32(x[i])
                     : vreinterpretq_u8_f16(vcombine_f16(vcvt_f16_f32(x[i]), float16x4_t{}));
    }
    store_bytes<2 * sizeof(T), sizeof(T)>(to, stride, bytes, lanes * int64_t{sizeof(T)});
  }
  template <int kPiece, int kSmallest, int kCount>
  [[gnu::always_inline]] static void store_bytes(void* to, int64_t stride, uint8x16_t (&x)[kCount],
                                                 int64_t count) {
    if (count & kPiece) {
      auto* at = opaque(static_cast<std::byte*>(to));
      SAMEBIT_UNROLL
      for (int i = 0; i < kCount; ++i, at += stride) {
        if constexpr (kPiece == 8) vst1_u8(reinterpret_cast<uint8_t*>(at), vget_low_u8(x[i]));
        if constexpr (kPiece == 4) store_piece(at, vgetq_lane_u32(vreinterpretq_u32_u8(x[i]), 0));
        if constexpr (kPiece == 2) store_piece(at, vgetq_lane_u16(vreinterpretq_u16_u8(x[i]), 0));
        x[i] = vextq_u8(x[i], x[i], kPiece);
      }
    }
    if constexpr (kPiece > kSmallest)
      store_bytes<kPiece / 2, kSmallest>(static_cast<std::byte*>(to) + (count & kPiece), stride, x, count);
  }
  static void store_piece(void* to, auto piece) { __builtin_memcpy(to, &piece, sizeof piece); }

  static V load(const int8_t* from) {
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load_word(from))))));
  }
  static V load(const uint8_t* from) {
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(load_word(from)))));
  }
  [[gnu::always_inline]] static uint8x8_t load_word(const void* from) {
    uint8x8_t x;
    asm("ldr %s0, %1" : "=w"(x) : "m"(*static_cast<const uint8_t(*)[4]>(from)));
    return x;
  }
  /// As the bits of the lanes. A NaN converts to 0.
  static V nearest_integers(V x) { return vreinterpretq_f32_s32(vcvtnq_s32_f32(x)); }
  /// The low bytes of four vectors of integers, in order.
  [[gnu::always_inline]] static uint32x4_t low_bytes(const V (&row)[4]) {
    const auto words = [&](int v) __attribute__((always_inline)) {
      return vreinterpretq_u8_u16(
          vuzp1q_u16(vreinterpretq_u16_f32(row[v]), vreinterpretq_u16_f32(row[v + 1])));
    };
    return vreinterpretq_u32_u8(vuzp1q_u8(words(0), words(2)));
  }
  [[gnu::always_inline]] static uint32x4_t saturated_int8(const V (&row)[4]) {
    const auto words = [&](int v) __attribute__((always_inline)) {
      return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(row[v])), vcvtnq_s32_f32(row[v + 1]));
    };
    return vreinterpretq_u32_s8(vqmovn_high_s16(vqmovn_s16(words(0)), words(2)));
  }
  static void store(uint8_t* to, V x) {
    const V whole = nearest_integers(x);
    store_piece(to, vgetq_lane_u32(low_bytes({whole, whole, whole, whole}), 0));
  }
  [[gnu::always_inline]] static void store_row(uint8_t* to, uint32x4_t words) {
    vst1q_u8(to, vreinterpretq_u8_u32(words));
  }
  /// The bytes of each of the four vectors in a place of their own.
  [[gnu::always_inline]] static void store_apart(uint8_t* const (&to)[4], uint32x4_t words) {
    store_piece(to[0], vgetq_lane_u32(words, 0));
    store_piece(to[1], vgetq_lane_u32(words, 1));
    store_piece(to[2], vgetq_lane_u32(words, 2));
    store_piece(to[3], vgetq_lane_u32(words, 3));
  }

  struct Table {
    uint8x16x4_t first, second, third, fourth;

    [[gnu::always_inline]] explicit Table(const uint8_t* entries)
        : first(vld1q_u8_x4(entries)),
          second(vld1q_u8_x4(entries + 64)),
          third(vld1q_u8_x4(entries + 128)),
          fourth(vld1q_u8_x4(entries + 192)) {}

    template <int kCount>
    [[gnu::always_inline]] void look_up(uint8_t* to, const uint8_t* indices) const {
      const uint8x16_t index = vld1q_u8(indices);
      // An index beyond a quarter finds 0 there.
      const auto in = [&](uint8_t start) { return veorq_u8(index, vdupq_n_u8(start)); };
      vst1q_u8(to, vorrq_u8(vorrq_u8(vqtbl4q_u8(first, index), vqtbl4q_u8(second, in(64))),
                            vorrq_u8(vqtbl4q_u8(third, in(128)), vqtbl4q_u8(fourth, in(192)))));
    }
  };

  // For neon/lane_tile.hpp. Being volatile, these are neither reordered nor merged.
  [[gnu::always_inline]] static V load_in_order(const std::byte* from) {
    float32x4_t x;
    asm volatile("ldr %q0, %1" : "=w"(x) : "m"(*reinterpret_cast<const float32x4_t*>(from)));
    return x;
  }
  [[gnu::always_inline]] static V load_first_in_order(const std::byte* from) {
    float32x4_t x;
    asm volatile("ldr %s0, %1" : "=w"(x) : "m"(*reinterpret_cast<const float*>(from)));
    return x;
  }
  [[gnu::always_inline]] static V multiply_by_first(V a, V b) {
    float32x4_t product;
    asm volatile("fmul %0.4s, %1.4s, %2.s[0]" : "=w"(product) : "w"(a.data), "w"(b.data));
    return product;
  }
  template <int kLane>
  [[gnu::always_inline]] static V fma_by_lane(V a, V b, V c) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(c.data) : "w"(a.data), "w"(b.data), "n"(kLane));
    return c;
  }

  static V fma(V a, V b, V c) { return vfmaq_f32(c, a, b); }
  static V sqrt(V x) { return vsqrtq_f32(x); }  // xsimd's is an estimate too.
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
