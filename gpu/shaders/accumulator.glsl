// Four dot products side by side. In fp16-math, each is cut into blocks whose sums are added in float32 or fp16.

layout(constant_id = 2) const bool kBlocked = false;
// In int8 a block's sum is a whole number that float32 holds exactly, and the blocks are added as integers.
layout(constant_id = 4) const bool kWhole = false;

#ifdef NATIVE_HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Terms f16vec4
Terms multiply_add(const Terms a, const Terms b, const Terms c) { return fma(a, b, c); }
#else
#define Terms vec4
Terms multiply_add(const Terms a, const Terms b, const Terms c) { return fused(a, b, c); }  // hook
#endif

vec4 as_total(const vec4 sum) { return sum; }  // hook

struct Accumulator {
  Terms block;
  vec4 total;
  ivec4 whole;
};

Accumulator empty_sum() { return Accumulator(Terms(0), vec4(0), ivec4(0)); }
Accumulator extended(const Accumulator sum, const vec4 x, const vec4 weight) {
  return Accumulator(multiply_add(Terms(x), Terms(weight), sum.block), sum.total, sum.whole);
}
Accumulator block_ended(const Accumulator sum) {
  if (kWhole) return Accumulator(Terms(0), sum.total, sum.whole + ivec4(sum.block));
  return Accumulator(Terms(0), as_total(sum.total + vec4(sum.block)), sum.whole);
}
vec4 sum_of(const Accumulator sum) {
  if (!kWhole) return kBlocked ? block_ended(sum).total : vec4(sum.block);
  // A driver may round a conversion either way. These two are exact, and their sum is rounded to nearest.
  const ivec4 whole = block_ended(sum).whole;
  return vec4(whole & ~4095) + vec4(whole & 4095);
}
