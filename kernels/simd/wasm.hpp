#pragma once

#include <wasm_simd128.h>

#include <cstdint>

#include "kernels/half.hpp"

namespace samebit::kernels {

/// Four lanes with operators. xsimd 8.1 has no WebAssembly.
template <class T>
struct WasmVector {
  using Native [[gnu::vector_size(16)]] = T;
  using Signs [[gnu::vector_size(16)]] = int32_t;
  Native data;

  WasmVector() = default;
  [[gnu::always_inline]] WasmVector(Native lanes) : data(lanes) {}
  [[gnu::always_inline]] WasmVector(T all) : data{all, all, all, all} {}

#define SAMEBIT_OPERATOR(Result, sign)                                             \
  [[gnu::always_inline]] friend Result operator sign(WasmVector a, WasmVector b) { \
    return a.data sign b.data;                                                     \
  }
  SAMEBIT_OPERATOR(WasmVector, +)
  SAMEBIT_OPERATOR(WasmVector, -)
  SAMEBIT_OPERATOR(WasmVector, *)
  SAMEBIT_OPERATOR(WasmVector, /)
  SAMEBIT_OPERATOR(WasmVector, &)
  SAMEBIT_OPERATOR(WasmVector, |)
  SAMEBIT_OPERATOR(WasmVector, ^)
  SAMEBIT_OPERATOR(WasmVector, <<)
  SAMEBIT_OPERATOR(WasmVector, >>)
  SAMEBIT_OPERATOR(Signs, <)
  SAMEBIT_OPERATOR(Signs, <=)
  SAMEBIT_OPERATOR(Signs, >)
  SAMEBIT_OPERATOR(Signs, >=)
  SAMEBIT_OPERATOR(Signs, ==)
#undef SAMEBIT_OPERATOR
};

/// It is compiled twice: with relaxed SIMD for the engines whose multiply-add a probe finds fused, and
/// without.
struct Wasm {
  using V = WasmVector<float>;
  using Element = float;
  using Int = WasmVector<int32_t>;
  using Mask = Int::Native;
  using Part = int32_t;
  static constexpr int kLanes = 4;
  static constexpr bool kFreeParts = false;
#if defined(__wasm_relaxed_simd__)
  static constexpr bool kAddsOnlyConstants = true;
  static constexpr int kRegisters = 15;  ///< On x86, an engine keeps one for itself.
#else
  static constexpr int kRegisters = 8;  ///< The emulation takes the rest.
#endif

  static Int bits(V x) { return __builtin_bit_cast(Int::Native, x.data); }
  static V from_bits(Int x) { return __builtin_bit_cast(V::Native, x.data); }
  static V to_float(Int x) { return __builtin_convertvector(x.data, V::Native); }

  static V load(const float* from) { return from_bits(wasm_v128_load(from)); }
  static Int load(const int32_t* from) { return wasm_v128_load(from); }
  static void store(float* to, V x) { wasm_v128_store(to, raw(x)); }
  static Part first(int64_t lanes) { return lanes < kLanes ? static_cast<Part>(lanes) : kLanes; }
  [[gnu::always_inline]] static V load(const float* from, Part part) {
    if (part >= kLanes) return load(from);
    if (part < 2) return part > 0 ? from_bits(wasm_v128_load32_zero(from)) : V(0.0F);
    const v128_t pair = wasm_v128_load64_zero(from);
    return from_bits(part > 2 ? wasm_v128_load32_lane(from + 2, pair, 2) : pair);
  }
  [[gnu::always_inline]] static void store(float* to, V x, Part part) {
    if (part >= kLanes) return store(to, x);
    if (part > 0) wasm_v128_store32_lane(to, raw(x), 0);
    if (part > 1) wasm_v128_store32_lane(to + 1, raw(x), 1);
    if (part > 2) wasm_v128_store32_lane(to + 2, raw(x), 2);
  }

  // There is no instruction for fp16. A factor of 2^112 moves between the two formats' exponents, subnormals
  // included.
  [[gnu::always_inline]] static V load(const Half* from) {
    const Int halves = wasm_u32x4_load16x4(from), size = halves & 0x7FFF;
    const Int special = Int(size >= 0x7C00) & 0x7F800000;
    return from_bits(bits(from_bits(size << 13) * 0x1p112F) | special | (halves ^ size) << 16);
  }
  [[gnu::noinline]] static void store(Half* to, V x) {
    const Int halves = (bits(round_to_half(abs(x)) * 0x1p-112F) >> 13 & 0x7FFF) | (bits(x) >> 16 & 0x8000);
    wasm_v128_store64_lane(to, wasm_u16x8_narrow_i32x4(halves.data, halves.data), 0);
  }
  [[gnu::noinline]] static V load(const Half* from, Part part) {
    Half some[kLanes] = {};
    for (int i = 0; i < kLanes; ++i) some[i] = i < part ? from[i] : Half{};
    return load(some);
  }
  [[gnu::noinline]] static void store(Half* to, V x, Part part) {
    Half all[kLanes];
    store(all, x);
    for (int i = 0; i < kLanes; ++i) {
      if (i < part) to[i] = all[i];
    }
  }
  /// Adding 2^13 times its own power of two drops the bits that fp16 lacks.
  [[gnu::always_inline]] static V round_to_half(V x) {
    const V size = abs(x);
    const V step = at_most(at_least(from_bits(bits(x) & 0x7F800000), 0x1p-14F), 0x1p16F) * 0x1p13F;
    const V rounded = ((size + step) - step) * 0x1p112F * 0x1p-112F;
    return from_bits(bits(rounded) | (bits(x) & INT32_MIN));
  }

  static V load(const int8_t* from) {
    return to_float(wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from))));
  }
  static V load(const uint8_t* from) {
    return to_float(wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from))));
  }
  static void store(uint8_t* to, V x) {
    const v128_t whole = raw(select(is_nan(x), 0.0F, x + 0x1.8p23F));
    wasm_v128_store32_lane(
        to, wasm_i8x16_shuffle(whole, whole, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0);
  }
  template <class Words>
  [[gnu::always_inline]] static Words widen_bytes(auto bytes) {
    return __builtin_convertvector(bytes, Words);
  }
  /// Sixteen swizzles would take longer than a load for each byte.
  struct Table {
    const uint8_t* entries;

    explicit Table(const uint8_t* all) : entries(all) {}
    template <int kCount>
    [[gnu::always_inline]] void look_up(uint8_t* to, const uint8_t* indices) const {
      for (int i = 0; i < kCount; ++i) to[i] = entries[indices[i]];
    }
  };

#if defined(__wasm_relaxed_simd__)
  static V fma(V a, V b, V c) { return from_bits(wasm_f32x4_relaxed_madd(raw(a), raw(b), raw(c))); }
  static V select(Mask mask, V a, V b) {
    return from_bits(wasm_i32x4_relaxed_laneselect(raw(a), raw(b), mask));
  }
#else
  /// The product is exact in double. The sum is then rounded twice, which can matter only if the first lands
  /// halfway between two floats, or the result is subnormal.
  [[gnu::noinline]] static V fma(V a, V b, V c) {
    const auto wide = [](V x, bool is_high) __attribute__((always_inline)) {
      return wasm_f64x2_promote_low_f32x4(is_high ? wasm_i64x2_shuffle(raw(x), raw(x), 1, 1) : raw(x));
    };
    const auto sum = [&](bool is_high) __attribute__((always_inline)) {
      return wasm_f64x2_add(wasm_f64x2_mul(wide(a, is_high), wide(b, is_high)), wide(c, is_high));
    };
    const v128_t low = sum(false), high = sum(true);
    const V result = from_bits(
        wasm_i64x2_shuffle(wasm_f32x4_demote_f64x2_zero(low), wasm_f32x4_demote_f64x2_zero(high), 0, 2));
    const Mask is_halfway = (Int(wasm_i32x4_shuffle(low, high, 0, 2, 4, 6)) << 3) == INT32_MIN;
    const Mask is_subnormal = wasm_u32x4_lt((bits(abs(result)) - 1).data, Int(0x800000).data);
    return __builtin_expect(any(is_halfway | is_subnormal), false) ? fma_by_lane(a, b, c) : result;
  }
  [[gnu::noinline]] static V fma_by_lane(V a, V b, V c) {
    for (int i = 0; i < kLanes; ++i) c.data[i] = __builtin_fmaf(a.data[i], b.data[i], c.data[i]);
    return c;
  }
  static V select(Mask mask, V a, V b) { return from_bits(wasm_v128_bitselect(raw(a), raw(b), mask)); }
#endif

  /// Keeps the compiler from finishing one sum before it begins the next, which takes more registers than x86
  /// has.
  [[gnu::always_inline]] static V settled(V x) {
    asm volatile("" : "+r"(x.data) : : "memory");
    return x;
  }

  static V sqrt(V x) { return from_bits(wasm_f32x4_sqrt(raw(x))); }
  static V negate(V x) { return -x.data; }
  static V abs(V x) { return from_bits(wasm_f32x4_abs(raw(x))); }
  static V floor(V x) { return from_bits(wasm_f32x4_floor(raw(x))); }
  static V ceil(V x) { return from_bits(wasm_f32x4_ceil(raw(x))); }
  static V round(V x) { return from_bits(wasm_f32x4_nearest(raw(x))); }
  static Mask is_nan(V x) { return x.data != x.data; }
  static bool any(Mask mask) { return wasm_v128_any_true(mask); }

  static V at_least(V x, V low) { return from_bits(wasm_f32x4_pmax(raw(x), raw(low))); }
  static V at_most(V x, V high) { return from_bits(wasm_f32x4_pmin(raw(x), raw(high))); }
  static V minimum(V a, V b) { return from_bits(wasm_f32x4_min(raw(a), raw(b))); }
  static V maximum(V a, V b) { return from_bits(wasm_f32x4_max(raw(a), raw(b))); }

  static V permute(V x, Int index) {
    return from_bits(wasm_i8x16_swizzle(
        raw(x), wasm_i32x4_add(wasm_i32x4_mul(index.data, Int(0x04040404).data), Int(0x03020100).data)));
  }

  template <class Combine>
  [[gnu::always_inline]] static float fold(V x, Combine combine) {
    x = combine(x, V(__builtin_shufflevector(x.data, x.data, 2, 3, 0, 1)));
    return V(combine(x, V(__builtin_shufflevector(x.data, x.data, 1, 0, 3, 2)))).data[0];
  }

  [[gnu::always_inline]] static void transpose(V* rows) {
    const V::Native a = __builtin_shufflevector(rows[0].data, rows[2].data, 0, 4, 1, 5);
    const V::Native b = __builtin_shufflevector(rows[1].data, rows[3].data, 0, 4, 1, 5);
    const V::Native c = __builtin_shufflevector(rows[0].data, rows[2].data, 2, 6, 3, 7);
    const V::Native d = __builtin_shufflevector(rows[1].data, rows[3].data, 2, 6, 3, 7);
    rows[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    rows[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    rows[2] = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    rows[3] = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  }

 private:
  static v128_t raw(V x) { return bits(x).data; }
};

}  // namespace samebit::kernels
