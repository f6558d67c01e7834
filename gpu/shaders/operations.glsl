// The operations of an element-wise expression, named as in runtime/graph/expression.cpp. math.glsl has the
// rest. A bool is the float 0 or 1, and a byte is the float of its value.

vec4 op_add(const vec4 a, const vec4 b) { return a + b; }
vec4 op_subtract(const vec4 a, const vec4 b) { return a - b; }
vec4 op_multiply(const vec4 a, const vec4 b) { return a * b; }
vec4 op_divide(const vec4 a, const vec4 b) { return quotient(a, b); }
vec4 op_fma(const vec4 a, const vec4 b, const vec4 c) { return fused(a, b, c); }
vec4 op_min(const vec4 a, const vec4 b) { return minimum(a, b); }
vec4 op_max(const vec4 a, const vec4 b) { return maximum(a, b); }
vec4 op_clamp(const vec4 a, const vec4 b, const vec4 c) { return at_most(at_least(a, b), c); }
vec4 op_prelu(const vec4 a, const vec4 b) { return mix(a, a * b, below(a, 0)); }
vec4 op_negate(const vec4 a) { return negated(a); }
vec4 op_abs(const vec4 a) { return magnitude(a); }
vec4 op_sign(const vec4 a) { return mix(mix(with_sign_of(vec4(1), a), vec4(0), is_zero(a)), a, is_nan(a)); }
vec4 op_floor(const vec4 a) { return with_sign_of(floor(a), a); }
vec4 op_ceil(const vec4 a) { return with_sign_of(ceil(a), a); }
vec4 op_round(const vec4 a) { return with_sign_of(roundEven(a), a); }
vec4 op_sqrt(const vec4 a) { return root(a); }
vec4 op_equal(const vec4 a, const vec4 b) { return vec4(equal(a, b)); }
vec4 op_less(const vec4 a, const vec4 b) { return vec4(lessThan(a, b)); }
vec4 op_less_equal(const vec4 a, const vec4 b) { return vec4(lessThanEqual(a, b)); }
vec4 op_is_nan(const vec4 a) { return vec4(is_nan(a)); }
vec4 op_and(const vec4 a, const vec4 b) { return from_bits(bits_of(a) & bits_of(b)); }
vec4 op_or(const vec4 a, const vec4 b) { return from_bits(bits_of(a) | bits_of(b)); }
vec4 op_xor(const vec4 a, const vec4 b) { return from_bits(bits_of(a) ^ bits_of(b)); }
vec4 op_not(const vec4 a) { return 1.0 - a; }
vec4 op_select(const vec4 a, const vec4 b, const vec4 c) { return mix(b, c, is_zero(a)); }

vec4 to_bool(const vec4 a) { return vec4(not(is_zero(a))); }
vec4 to_integer(const vec4 a, const float lowest) {
  return vec4(ivec4(clamp(mix(a, vec4(0), is_nan(a)), lowest, lowest + 255.0)));
}
vec4 to_uint8(const vec4 a) { return to_integer(a, 0.0); }
vec4 to_int8(const vec4 a) { return to_integer(a, -128.0); }
vec4 without_ones(const vec4 a) { return mix(a, vec4(0), equal(a, vec4(1))); }
vec4 canonical_nan(const vec4 a) { return from_bits(mix(bits_of(a), ivec4(0x7FC00000), is_nan(a))); }
