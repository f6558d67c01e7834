// fp16 numbers, in floats and in pairs of words. None of this needs a device feature.

// To nearest even. The last bit of `pivot` is worth as much as that of an fp16 number of x's size.
vec4 round_to_half(const vec4 x) {
  const vec4 pivot = from_bits((clamp((bits_of(x) >> 23) & 255, 127 - 14, 127 + 16) + 13) << 23);
  const vec4 size = (magnitude(x) + pivot) - pivot;
  return with_sign_of(mix(size, vec4(INFINITY), greaterThan(size, vec4(65504))), x);
}

// The first two words hold four fp16 numbers. Only the probe needs this: it is too slow for a dot product, so a
// device whose own widening is wrong keeps fp16 numbers in floats.
vec4 widen(const uvec4 words) {
  const uvec4 halves = words.xxyy >> uvec4(0, 16, 0, 16);
  const ivec4 size = ivec4(halves & 0x7FFFu);
  const ivec4 rebias = mix(ivec4(112 << 23), ivec4(224 << 23), greaterThanEqual(size, ivec4(0x7C00)));
  const vec4 wide = mix(from_bits((size << 13) + rebias), vec4(size) * TWO_TO(-24), lessThan(size, ivec4(0x400)));
  return with_sign_of(wide, uintBitsToFloat(halves << 16));
}

uvec2 narrow(const vec4 x) {
  const vec4 size = magnitude(round_to_half(x));
  const ivec4 normal = min((bits_of(size) >> 13) - (112 << 10), 0x7C00);
  const ivec4 subnormal = bits_of(size + 0.5) & 0x3FF;
  const ivec4 halves = mix(mix(normal, subnormal, below(size, TWO_TO(-14))), ivec4(0x7E00), is_nan(x)) |
                       ((bits_of(x) >> 16) & 0x8000);
  return uvec2(halves.xz | (halves.yw << 16));
}

vec4 driver_widen(const uvec4 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }
uvec2 driver_narrow(const vec4 x) { return uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw)); }
vec4 driver_round_to_half(const vec4 x) { return driver_widen(driver_narrow(x).xyxy); }

float odd_fma(const float a, const float b, const float c) { return odd_sum(a * b, c); }
// a * b + c of three fp16 numbers, rounded once.
vec4 half_fma(const vec4 a, const vec4 b, const vec4 c) { return round_to_half(vec4(EACH_LANE(odd_fma, a, b, c))); }
