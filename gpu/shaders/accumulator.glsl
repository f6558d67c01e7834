// Four dot products side by side. In fp16-math, each is cut into blocks whose sums are added in float32 or fp16.

layout(constant_id = 2) const bool kBlocked = false;
// In int8 a block's sum is a whole number that float32 holds exactly, and the blocks are added as integers.
layout(constant_id = 4) const bool kWhole = false;

struct Accumulator {
  uvec4 block, total;  // Each is four floats, or four fp16 numbers in the first two words.
  ivec4 whole;
};

// Hooks.
vec4 multiply_add(const vec4 a, const vec4 b, const vec4 c) { return fused(a, b, c); }
uvec4 add_terms(const vec4 x, const vec4 weight, const uvec4 block) {
  return floatBitsToUint(multiply_add(x, weight, as_floats(block)));
}
vec4 value_of(const uvec4 block) { return as_floats(block); }
uvec4 add_block(const uvec4 total, const uvec4 block) { return floatBitsToUint(as_floats(total) + value_of(block)); }
vec4 value_of_total(const uvec4 total) { return as_floats(total); }
uint byte_dot(const uint x, const uint weights) { return 0; }

uvec4 add_and_round_block(const uvec4 total, const uvec4 block) {
  return floatBitsToUint(round_to_half(as_floats(total) + value_of(block)));
}

// These need optional features, which the linker declares only if they are called. No variable or parameter
// may have an fp16 type, since the linker could not drop that.
uvec4 add_half_terms(const vec4 x, const vec4 weight, const uvec4 block) {
  return uvec4(packFloat2x16(fma(f16vec2(x.xy), f16vec2(weight.xy), unpackFloat2x16(block.x))),
               packFloat2x16(fma(f16vec2(x.zw), f16vec2(weight.zw), unpackFloat2x16(block.y))), 0, 0);
}
vec4 value_of_halves(const uvec4 block) { return vec4(vec2(unpackFloat2x16(block.x)), vec2(unpackFloat2x16(block.y))); }
// By the multiply-add, which is what the probe has tried.
uvec4 add_half_block(const uvec4 total, const uvec4 block) {
  return add_half_terms(value_of_halves(block), vec4(1), total);
}
// OpUDot, on four unsigned bytes in each word.
spirv_instruction(id = 4451) uint unsigned_dot(uint a, uint b, spirv_literal int format);
uint driver_byte_dot(const uint x, const uint weights) { return unsigned_dot(x, weights, 0); }

Accumulator empty_sum() { return Accumulator(uvec4(0), uvec4(0), ivec4(0)); }
Accumulator extended(const Accumulator sum, const vec4 x, const vec4 weight) {
  return Accumulator(add_terms(x, weight, sum.block), sum.total, sum.whole);
}
Accumulator block_ended(const Accumulator sum) {
  if (kWhole) return Accumulator(uvec4(0), sum.total, sum.whole + ivec4(value_of(sum.block)));
  return Accumulator(uvec4(0), add_block(sum.total, sum.block), sum.whole);
}
vec4 sum_of(const Accumulator sum) {
  if (!kWhole) return kBlocked ? value_of_total(block_ended(sum).total) : value_of(sum.block);
  // A driver may round a conversion either way. These two are exact, and their sum is rounded to nearest.
  const ivec4 whole = block_ended(sum).whole;
  return vec4(whole & ~4095) + vec4(whole & 4095);
}
