#version 450
// Pooling. The axes of the grid and of the tensors are image, y, x and channel.

#extension GL_GOOGLE_include_directive : require
#include "kernel.glsl"
#include "window.glsl"

layout(constant_id = 2) const bool kAverages = false;

#define starting_value intBitsToFloat(sizes[3].x)
#define counts_padding (sizes[3].y != 0)
#define pad_end sizes[3].zw

vec4 combine(const vec4 a, const vec4 b) { return a + b; }  // hook

// How many taps from `corner` on lie before `end`.
ivec2 taps_before(const ivec2 end, const ivec2 corner) {
  const ivec2 covered = max(end - corner, 0) + dilation - 1;
  return min(taps, ivec2(divided(covered.x, divisors[0]), divided(covered.y, divisors[1])));
}

void main() {
  const Place place = quad_at(invocation_index());
  const ivec2 corner = place.inner.yz * stride - pad;
  const ivec2 first = taps_before(ivec2(0), corner), inside = taps_before(input_size, corner) - first;
  const ivec2 steps = dilation * ports[kInput].inner.yz;
  const ivec4 source =
      locate(kInput, Place(ivec4(0), ivec4(place.inner.x, corner + first * dilation, place.inner.w), place.lanes));

  vec4 result = vec4(starting_value);
  ivec2 tap = ivec2(0);
  for (int left = inside.x * inside.y; left > 0; --left) {
    result = combine(result, read_input(source + tap.x * steps.x + tap.y * steps.y));
    tap = tap.y + 1 < inside.y ? ivec2(tap.x, tap.y + 1) : ivec2(tap.x + 1, 0);
  }
  if (kAverages) {
    const ivec2 counted = counts_padding ? taps_before(input_size + pad_end, corner) : inside;
    result = quotient(result, vec4(counted.x * counted.y));
  }
  finish(result, place);
}
