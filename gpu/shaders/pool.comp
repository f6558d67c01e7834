// Pooling. The axes of the grid and of the tensors are image, y, x and channel.

layout(constant_id = 40) const bool kAverages = false;

// How many taps from `corner` on lie before `end`.
ivec2 taps_before(const ivec2 end, const ivec2 corner) {
  const ivec2 covered = max(end - corner, 0) + dilation - 1;
  return min(taps, ivec2(divided(covered.x, divisors[0]), divided(covered.y, divisors[1])));
}

void pool_kernel() {
  const vec4 starting_value = from_bits(sizes[3].xxxx);
  const bool counts_padding = sizes[3].y != 0;
  const ivec2 pad_end = sizes[3].zw;
  const Place place = quad_at(invocation_index());
  const ivec2 corner = place.inner.yz * stride - pad;
  const ivec2 first = taps_before(ivec2(0), corner), inside = taps_before(input_size, corner) - first;
  const ivec2 steps = dilation * input_strides.yz;
  const ivec4 source =
      locate(kInput, Place(ivec4(0), ivec4(place.inner.x, corner + first * dilation, place.inner.w), place.lanes));

  vec4 result = starting_value;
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
