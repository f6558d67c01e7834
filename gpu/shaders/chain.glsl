// Four dot products side by side. In fp16-math, each is cut into blocks whose sums are added in float32.

layout(constant_id = 2) const bool kBlocked = false;

#ifdef NATIVE_HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Terms f16vec4
Terms multiply_add(const Terms a, const Terms b, const Terms c) { return fma(a, b, c); }
#else
#define Terms vec4
Terms multiply_add(const Terms a, const Terms b, const Terms c) { return fused(a, b, c); }  // hook
#endif

struct Chain {
  Terms block;
  vec4 total;
};

Chain empty_chain() { return Chain(Terms(0), vec4(0)); }
Chain extended(const Chain chain, const vec4 x, const vec4 weight) {
  return Chain(multiply_add(Terms(x), Terms(weight), chain.block), chain.total);
}
Chain block_ended(const Chain chain) { return Chain(Terms(0), chain.total + vec4(chain.block)); }
vec4 sum_of(const Chain chain) { return kBlocked ? block_ended(chain).total : vec4(chain.block); }
