// Four dot products side by side. In fp16-math, each is cut into blocks whose sums are added in float32 or fp16.

layout(constant_id = 2) const bool kBlocked = false;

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
};

Accumulator empty_sum() { return Accumulator(Terms(0), vec4(0)); }
Accumulator extended(const Accumulator sum, const vec4 x, const vec4 weight) {
  return Accumulator(multiply_add(Terms(x), Terms(weight), sum.block), sum.total);
}
Accumulator block_ended(const Accumulator sum) {
  return Accumulator(Terms(0), as_total(sum.total + vec4(sum.block)));
}
vec4 sum_of(const Accumulator sum) { return kBlocked ? block_ended(sum).total : vec4(sum.block); }
