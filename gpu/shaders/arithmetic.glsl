// Exactly rounded arithmetic on four lanes, built from what a device's probe vouches for: addition,
// multiplication, comparison and integers. Nothing here is marked `precise`, since in exact mode the linker
// (gpu/linker.hpp) forbids contraction in the whole module. It also swaps a function for its `driver_` form
// where that gives the same bits, or where the numerics are relaxed.

#define TWO_TO(n) intBitsToFloat(((n) + 127) << 23)
#define INFINITY TWO_TO(128)
#define NAN intBitsToFloat(0x7FC00000)

const int kSignBit = 1 << 31;
const int kFractionBits = 0x7FFFFF;

ivec4 bits_of(const vec4 x) { return floatBitsToInt(x); }
vec4 from_bits(const ivec4 x) { return intBitsToFloat(x); }
bvec4 both(const bvec4 a, const bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 either(const bvec4 a, const bvec4 b) { return mix(b, bvec4(true), a); }
bvec4 below(const vec4 x, const float limit) { return lessThan(x, vec4(limit)); }
ivec4 size_bits(const vec4 x) { return bits_of(x) & ~kSignBit; }
bvec4 is_zero(const vec4 x) { return equal(x, vec4(0)); }
bvec4 is_nan(const vec4 x) { return greaterThan(size_bits(x), ivec4(0x7F800000)); }
bvec4 is_finite(const vec4 x) { return lessThan(size_bits(x), ivec4(0x7F800000)); }
bvec4 is_ordinary(const vec4 x) { return both(is_finite(x), not(is_zero(x))); }
vec4 negated(const vec4 x) { return from_bits(bits_of(x) ^ kSignBit); }
vec4 magnitude(const vec4 x) { return from_bits(size_bits(x)); }
vec4 with_sign_of(const vec4 size, const vec4 x) { return from_bits(bits_of(size) | (bits_of(x) & kSignBit)); }

// These two let a NaN in x through, and keep x on a tie.
vec4 at_least(const vec4 x, const vec4 low) { return mix(x, low, lessThan(x, low)); }
vec4 at_most(const vec4 x, const vec4 high) { return mix(x, high, greaterThan(x, high)); }

// A NaN wins, and -0 is below +0.
vec4 minimum(const vec4 a, const vec4 b) {
  return mix(mix(b, a, either(lessThan(a, b), is_nan(a))), from_bits(bits_of(a) | bits_of(b)), equal(a, b));
}
vec4 maximum(const vec4 a, const vec4 b) {
  return mix(mix(b, a, either(greaterThan(a, b), is_nan(a))), from_bits(bits_of(a) & bits_of(b)), equal(a, b));
}

// An ordinary number as significand * 2^exponent, where the significand's magnitude is in [1, 2).
struct Parts {
  vec4 significand;
  ivec4 exponent;
};

Parts parts_of(const vec4 x) {
  const bvec4 subnormal = lessThan(size_bits(x), ivec4(1 << 23));
  const ivec4 bits = bits_of(mix(x, x * TWO_TO(24), subnormal));
  return Parts(from_bits((bits & (kSignBit | kFractionBits)) | (127 << 23)),
               ((bits >> 23) & 255) - mix(ivec4(127), ivec4(127 + 24), subnormal));
}

// The significand of a normal number, as an integer of 24 bits.
ivec4 digits_of(const vec4 x) { return (bits_of(x) & kFractionBits) | (1 << 23); }

// Rounds digits * 2^(exponent - 25) to a float. `digits` has 26 bits, and is odd if more were cut off.
vec4 rounded_from(const ivec4 digits, const ivec4 exponent) {
  const ivec4 dropped = clamp(-124 - exponent, 2, 30);
  const ivec4 kept = (digits + (ivec4(1) << (dropped - 1)) - 1 + ((digits >> dropped) & 1)) >> dropped;
  // The leading one, and a carry out of the rounding, both belong in the exponent field.
  return uintBitsToFloat(min(uvec4((clamp(exponent + 126, 0, 254) << 23) + kept), 0x7F800000u));
}

// What rounding took from `sum`, which is a + b.
float error_of_sum(const float a, const float b, const float sum) {
  const float share_of_b = sum - a;
  return (a - (sum - share_of_b)) + (b - share_of_b);
}

// a + b, rounded to the neighbour whose last bit is odd. A later, coarser rounding is then that of the exact sum.
float odd_sum(const float a, const float b) {
  const float sum = a + b;
  const float error = error_of_sum(a, b, sum);
  const int truncated = floatBitsToInt(sum) + ((floatBitsToInt(sum) ^ floatBitsToInt(error)) >> 31);
  return mix(sum, intBitsToFloat(truncated | 1), abs(error) > 0);
}

// Two floats whose rounded sum is that of a * b + c, as long as nothing overflows or underflows on the way.
vec2 addends_of(const float a, const float b, const float c) {
  // Halves of twelve bits, whose products are exact.
  const float a_high = intBitsToFloat(floatBitsToInt(a) & ~0xFFF), a_low = a - a_high;
  const float b_high = intBitsToFloat(floatBitsToInt(b) & ~0xFFF), b_low = b - b_high;
  const float product = a * b;
  const float error = (((a_high * b_high - product) + a_high * b_low) + a_low * b_high) + a_low * b_low;
  const float sum = product + c;
  return vec2(sum, odd_sum(error_of_sum(product, c, sum), error));
}

float bounded_lane(const float a, const float b, const float c) {
  const vec2 terms = addends_of(a, b, c);
  return mix(terms.x + terms.y, terms.x, terms.y == 0);
}

#define EACH_LANE(function, a, b, c) \
  function(a.x, b.x, c.x), function(a.y, b.y, c.y), function(a.z, b.z, c.z), function(a.w, b.w, c.w)

// a * b + c, rounded once, for any operands and without a branch.
vec4 scaled_fma(const vec4 a, const vec4 b, const vec4 c) {
  const Parts x = parts_of(a), y = parts_of(b), z = parts_of(c);
  const ivec4 scale = x.exponent + y.exponent;
  const ivec4 lead = z.exponent - scale;
  // Far below the product, c can only break a tie. Far above it, c is the result.
  const vec4 addend = mix(from_bits(bits_of(z.significand) + (clamp(lead, -60, 27) << 23)), vec4(0), is_zero(c));
  const mat2x4 terms = transpose(mat4x2(EACH_LANE(addends_of, x.significand, y.significand, addend)));
  const vec4 sum = terms[0] + terms[1];
  // A subnormal result is rounded again, so the digits must say on which side of `sum` the truth lies.
  const vec4 rest = terms[1] - (sum - terms[0]);
  const ivec4 side = mix(((bits_of(sum) ^ bits_of(rest)) >> 31) | 1, ivec4(0), is_zero(rest));
  const vec4 size = rounded_from((digits_of(sum) << 2) + side, (size_bits(sum) >> 23) - 127 + scale);
  const bvec4 keeps_c = either(both(greaterThan(lead, ivec4(26)), not(is_zero(c))), not(is_finite(c)));
  const vec4 result = mix(mix(with_sign_of(size, sum), vec4(0), is_zero(sum)), c, keeps_c);
  return mix(a * b + c, result, both(is_ordinary(a), is_ordinary(b)));
}

// The same in a quarter of the operations, if nothing overflows and whatever underflows is too small to matter.
vec4 bounded_fma(const vec4 a, const vec4 b, const vec4 c) {
  return vec4(EACH_LANE(bounded_lane, a, b, c));
}

// Whether each lane is zero, or has a magnitude from 2^least to below 2^most.
bool is_moderate(const vec4 x, const int least, const int most) {
  const uvec4 sizes = uvec4(bits_of(x) << 1), less = sizes - 1u;  // Zeros wrap round to the largest.
  return all(bvec2(min(min(less.x, less.y), min(less.z, less.w)) >= (uint(least + 127) << 24) - 1u,
                   max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)) < uint(most + 127) << 24));
}

// Within these bounds every intermediate of `bounded_fma` is a multiple of the least normal number.
bool are_moderate(const vec4 a, const vec4 b, const vec4 c) {
  return all(bvec3(is_moderate(a, -40, 60), is_moderate(b, -40, 60), is_moderate(c, -103, 120)));
}

// For a device that skips a branch which no lane takes.
vec4 branching_fma(const vec4 a, const vec4 b, const vec4 c) {
  if (are_moderate(a, b, c)) return bounded_fma(a, b, c);
  return scaled_fma(a, b, c);
}

// Gives each lane in turn the first place, in a loop that has one copy of `result`.
#define LANE_BY_LANE(result)                            \
  vec4 x = a, y = b, z = c;                             \
  for (int lane = 0; lane < rounds(4, false); ++lane) { \
    z = vec4(z.yzw, result);                            \
    x = x.yzwx;                                         \
    y = y.yzwx;                                         \
  }                                                     \
  return z

vec4 looped_scaled_fma(const vec4 a, const vec4 b, const vec4 c) { LANE_BY_LANE(scaled_fma(x.xxxx, y.xxxx, z.xxxx).x); }
// These two are for a GPU that has no registers for the intermediates of four lanes.
vec4 looped_fma(const vec4 a, const vec4 b, const vec4 c) { LANE_BY_LANE(branching_fma(x.xxxx, y.xxxx, z.xxxx).x); }
vec4 looped_bounded_fma(const vec4 a, const vec4 b, const vec4 c) { LANE_BY_LANE(bounded_lane(x.x, y.x, z.x)); }

// As `branching_fma`, in less than half the code and in fewer registers.
vec4 compact_fma(const vec4 a, const vec4 b, const vec4 c) {
  if (are_moderate(a, b, c)) return bounded_fma(a, b, c);
  return looped_scaled_fma(a, b, c);
}

vec4 driver_fma(const vec4 a, const vec4 b, const vec4 c) { return fma(a, b, c); }
// Where the product is exact, as that of two fp16 numbers is, this too is a fused multiply-add.
vec4 multiply_then_add(const vec4 a, const vec4 b, const vec4 c) { return a * b + c; }

vec4 fused(const vec4 a, const vec4 b, const vec4 c) { return scaled_fma(a, b, c); }  // hook
// For operands that are known to suit `bounded_fma`.
vec4 fused_in_bounds(const vec4 a, const vec4 b, const vec4 c) { return bounded_fma(a, b, c); }  // hook

// The whole number nearest to fused(a, b, c), with a zero of either sign. Only near a tie can a second rounding
// change it.
vec4 whole_fma(const vec4 a, const vec4 b, const vec4 c) {
  const vec4 product = a * b, sum = product + c, whole = roundEven(sum);
  const vec4 doubt = (abs(product) + abs(sum)) * TWO_TO(-22);
  if (all(below(abs(sum - whole) + doubt, 0.5))) return whole;
  return roundEven(looped_scaled_fma(a, b, c));
}
vec4 driver_whole_fma(const vec4 a, const vec4 b, const vec4 c) { return roundEven(fma(a, b, c)); }

// Vulkan lets division and square root be a few units off, so they only start an exact integer computation.
// Its remainders are small, so it does not matter that their terms wrap.
vec4 driver_quotient(const vec4 a, const vec4 b) { return a / b; }
vec4 driver_root(const vec4 x) { return sqrt(x); }

vec4 quotient(const vec4 a, const vec4 b) {
  const Parts x = parts_of(a), y = parts_of(b);
  const ivec4 divisor = digits_of(y.significand);
  const ivec4 doubled = ivec4(lessThan(digits_of(x.significand), divisor));
  const ivec4 dividend = digits_of(x.significand) << doubled;
  ivec4 q = ivec4(driver_quotient(vec4(dividend), vec4(divisor)) * TWO_TO(24));
  q += ivec4(floor(driver_quotient(vec4((dividend << 24) - q * divisor), vec4(divisor))));
  const ivec4 rest = (dividend << 24) - q * divisor;
  q += ivec4(greaterThanEqual(rest, divisor)) + (rest >> 31);
  const vec4 size =
      rounded_from((q << 1) | ivec4(notEqual(dividend << 24, q * divisor)), x.exponent - y.exponent - doubled);

  // The inverse of zero is infinite and that of infinity is zero; of any other b, only the sign matters.
  const vec4 inverse =
      mix(mix(from_bits((bits_of(b) & ~kFractionBits) ^ 0x7F800000), y.significand, is_ordinary(b)), b, is_nan(b));
  return mix(mix(a, x.significand, is_ordinary(a)) * inverse, with_sign_of(size, x.significand * y.significand),
             both(is_ordinary(a), is_ordinary(b)));
}

vec4 root(const vec4 a) {
  const Parts x = parts_of(a);
  const ivec4 digits = digits_of(x.significand) << (x.exponent & 1);
  ivec4 q = ivec4(driver_root(vec4(digits) * TWO_TO(25)));
  q += ivec4(floor(driver_quotient(vec4((digits << 25) - q * q), vec4(2 * q))));
  const ivec4 rest = (digits << 25) - q * q;
  q += ivec4(greaterThan(rest, 2 * q)) + (rest >> 31);
  const vec4 size = rounded_from((q << 1) | ivec4(notEqual(digits << 25, q * q)), x.exponent >> 1);
  return mix(mix(a, size, is_ordinary(a)), vec4(NAN), below(a, 0));
}
