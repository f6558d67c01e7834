// The index of the largest or smallest element along an axis of the input that is not in the grid.

void argmax_kernel() {
  const int line_length = sizes[0].x, line_stride = sizes[0].y;
  const bool smallest = sizes[0].z != 0, takes_last = sizes[0].w != 0;
  const Place place = quad_at(invocation_index());
  const ivec4 source = locate(kInput, place);

  ivec4 best = ivec4(kSignBit), winner = ivec4(0);
  for (int i = 0; i < line_length; ++i) {
    // Keys order as the numbers do, with both zeros alike, and a NaN winning either way.
    const vec4 x = read_input(source + i * line_stride);
    const bvec4 is_low = notEqual(lessThan(bits_of(x), ivec4(0)), bvec4(smallest));
    const ivec4 key = mix(mix(size_bits(x), -size_bits(x), is_low), ivec4(~kSignBit), is_nan(x));
    winner = mix(winner, ivec4(i), takes_last ? greaterThanEqual(key, best) : greaterThan(key, best));
    best = max(best, key);
  }
  finish(vec4(winner), place);
}
