// The functions of kernels/math.hpp and trigonometry.hpp, operation for operation and constant for constant.
// Their arguments are bounded first, and a product that underflows is then far below its addend's last bit. So
// they need only the short emulation of a multiply-add, and none where a factor is a power of two.

const float kLn2 = 0.693147182;
const float kLn2Rest = -1.90465421e-9;
const float kRounder = 12582912.0 + 127.0;
const float kNegligible = -69.3125;

// One step of Horner's rule.
vec4 term(const vec4 sum, const vec4 x, const float coefficient) {
  return fused_in_bounds(sum, x, vec4(coefficient));
}

vec4 nearest_exponent(const vec4 x) { return fused_in_bounds(x, vec4(1.44269502), vec4(kRounder)); }
vec4 power_of_two(const vec4 exponent) { return from_bits(bits_of(exponent) << 23); }

vec4 reduced_expm1(const vec4 x, const vec4 exponent) {
  const vec4 n = exponent - kRounder;
  const vec4 r = fused_in_bounds(n, vec4(-kLn2Rest), fused_in_bounds(n, vec4(-kLn2), x));
  vec4 q = term(term(vec4(0.00138198223), r, 0.00836868677), r, 0.0416682772);
  q = term(term(q, r, 0.166665211), r, 0.49999994);
  return fused_in_bounds(q * r, r, r);
}

vec4 op_exp(const vec4 x) {
  const vec4 bounded = at_most(at_least(x, vec4(-104)), vec4(89));
  const vec4 exponent = nearest_exponent(bounded);
  const ivec4 twice_biased = bits_of(exponent) - 0x4B400000 + 127;
  const ivec4 first_half = twice_biased >> 1;
  const vec4 scale = from_bits(first_half << 23);
  return multiply_then_add(reduced_expm1(bounded, exponent), scale, scale) *
         from_bits((twice_biased - first_half) << 23);
}

vec4 softmax_exp(const vec4 x) {
  const vec4 bounded = at_least(x, vec4(kNegligible));
  const vec4 exponent = nearest_exponent(bounded);
  const vec4 r = fused_in_bounds(exponent - kRounder, vec4(-kLn2), bounded);
  vec4 e = term(term(vec4(0.00828984287), r, 0.0418985337), r, 0.166676477);
  e = term(term(term(e, r, 0.499991447), r, 0.999999702), r, 1.0);
  return mix(e * power_of_two(exponent), vec4(0), below(x, kNegligible));
}

vec4 op_log(const vec4 x) {
  const int kSqrtHalfBits = 0x3F3504F3;
  const bvec4 subnormal = below(x, TWO_TO(-126));
  const ivec4 offset = size_bits(mix(x, x * TWO_TO(23), subnormal)) - kSqrtHalfBits;
  const vec4 n = vec4(offset >> 23) - mix(vec4(0), vec4(23), subnormal);
  const vec4 f = from_bits((offset & kFractionBits) + kSqrtHalfBits) - 1.0;
  vec4 q = term(term(term(vec4(0.0874054134), f, -0.143099099), f, 0.149167806), f, -0.165700272);
  q = term(term(term(term(q, f, 0.199621558), f, -0.250017852), f, 0.333339483), f, -0.499999911);
  const vec4 y = fused_in_bounds(n, vec4(kLn2), fused_in_bounds(n, vec4(kLn2Rest), fused_in_bounds(q * f, f, f)));
  return mix(mix(mix(x, y, is_finite(x)), vec4(-INFINITY), is_zero(x)), vec4(NAN), below(x, 0));
}

vec4 op_expm1_f32(const vec4 x) {
  const vec4 bounded = at_most(at_least(x, vec4(-18)), vec4(89));
  const vec4 exponent = nearest_exponent(bounded);
  const vec4 scale = from_bits((bits_of(exponent) - 1) << 23);
  const vec4 first_half = multiply_then_add(reduced_expm1(bounded, exponent), scale, scale - 0.5);
  return mix(first_half + first_half, x, below(magnitude(x), TWO_TO(-24)));
}

vec4 op_log1p_f32(const vec4 x) {
  const vec4 sum = x + 1.0;
  const vec4 y = op_log(sum);
  const vec4 corrected = mix(y, y + quotient(x - (sum - 1.0), sum), below(magnitude(y), 16));
  return mix(corrected, x, below(magnitude(x), TWO_TO(-24)));
}

vec4 op_atan_f32(const vec4 x) {
  const vec4 a = magnitude(x);
  const vec4 t = quotient(at_most(a, vec4(1)), at_most(at_least(a, vec4(1)), vec4(TWO_TO(30))));
  const vec4 z = t * t;
  vec4 q = term(term(term(vec4(0.00292035984), z, -0.0163665209), z, 0.0432094261), z, -0.0755199343);
  q = term(term(term(term(q, z, 0.106658928), z, -0.142110243), z, 0.199937686), z, -0.333331525);
  const vec4 y = fused_in_bounds(q * z, t, t);
  return with_sign_of(mix(y, 1.57079637 - (y + 4.37113883e-8), below(negated(a), -1)), x);
}

vec4 softmax_log(const vec4 sum, const vec4 rest) {
  const bvec4 single = below(sum, 2);
  const vec4 rounded = mix(sum, rest + 1.0, single);
  return op_log(rounded) + mix(vec4(0), quotient(rest - (rounded - 1.0), rounded), single);
}

vec4 op_tanh(const vec4 x) {
  const vec4 a = at_most(magnitude(x), vec4(10));
  const vec4 exponent = nearest_exponent(a + a);
  const vec4 scale = power_of_two(exponent);
  const vec4 m = multiply_then_add(reduced_expm1(a + a, exponent), scale, scale - 1.0);
  return with_sign_of(quotient(m, m + 2.0), x);
}

vec4 op_erf(const vec4 x) {
  const vec4 a = at_most(magnitude(x), vec4(4));
  const vec4 s = a * a, t = a - 1.0;
  vec4 p = term(term(vec4(-0.000563121634), s, 0.00491748378), s, -0.0267112274);
  p = term(term(term(p, s, 0.112801753), s, -0.37612325), s, 0.128379121);
  vec4 q = term(term(term(vec4(0.000144685153), t, -0.00154778454), t, 0.00278852438), t, 0.0186553709);
  q = term(term(term(q, t, -0.0404494852), t, -0.26177913), t, 0.793580174);
  const vec4 q2 = q * q, q4 = q2 * q2;
  return with_sign_of(mix(fused_in_bounds(negated(q4), q4, vec4(1)), fused(p, a, a), below(a, 1)), x);
}

vec4 op_sigmoid(const vec4 x) {
  const vec4 bounded = at_least(negated(magnitude(x)), vec4(kNegligible));
  const vec4 exponent = nearest_exponent(bounded);
  const vec4 scale = power_of_two(exponent);
  const vec4 e = multiply_then_add(reduced_expm1(bounded, exponent), scale, scale);
  return mix(quotient(mix(vec4(1), e, below(x, 0)), e + 1.0), vec4(0), below(x, kNegligible));
}

vec4 op_hard_swish(const vec4 x) {
  // Whatever `clamp` makes of a NaN, the product is one.
  return x * clamp(fused_in_bounds(clamp(x, -4, 4), vec4(0.166666672), vec4(0.5)), 0, 1);
}

// Those of kernels/half_functions.hpp.
vec4 half_sigmoid(const vec4 x) {
  const vec4 bounded = at_most(at_least(x, vec4(-11)), vec4(10));
  const vec4 n = half_fma(bounded, vec4(-1.4423828125), vec4(1551)) - 1551.0;
  const vec4 r = half_fma(n, vec4(-0.000212192535400390625), half_fma(n, vec4(0.693359375), bounded));
  const vec4 e = half_fma(half_fma(half_fma(vec4(-0.16748046875), r, vec4(0.50390625)), r, vec4(-1)), r, vec4(1));
  const vec4 scale = round_to_half(from_bits((ivec4(n) + 127) << 23));
  return round_to_half(quotient(vec4(1), half_fma(e, scale, vec4(1))));
}

vec4 half_hard_swish(const vec4 x) {
  return round_to_half(x * at_most(at_least(half_fma(x, vec4(0.1666259765625), vec4(0.5)), vec4(0)), vec4(1)));
}

// The forms above rely on roundings that a driver may optimise away when the numerics are relaxed.
vec4 driver_exp(const vec4 x) { return exp(x); }
vec4 driver_expm1(const vec4 x) { return tanh(clamp(x * 0.5, -10, 10)) * (exp(x) + 1.0); }
vec4 driver_log(const vec4 x) { return log(x); }
vec4 driver_tanh(const vec4 x) { return tanh(clamp(x, -10, 10)); }
vec4 driver_sigmoid(const vec4 x) { return 1.0 / (1.0 + exp(-max(x, kNegligible))); }
