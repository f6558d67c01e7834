// Nearest resizing, padding and gathering. Along each of the last four axes, a table may say which input each
// output is. An entry of -1 stands for the filler.

layout(constant_id = 70) const int kTabled = 0;  // A bit for each of the four axes.

void lookup_kernel() {
  const ivec4 table_starts = sizes[0];
  const vec4 filler = from_bits(sizes[1].xxxx);
  const Place place = quad_at(invocation_index());
  ivec4 at = place.inner;
  [[unroll]] for (int axis = 0; axis < 3; ++axis) {
    if ((kTabled >> axis & 1) != 0) at[axis] = int(source2_words[table_starts[axis] + at[axis]]);
  }
  const ivec4 along = kTabled >= 8 ? ivec4(source2_quads[(table_starts.w + at.w) >> 2])
                                   : at.w + lane_numbers(place.lanes);
  const vec4 x = read_input(offset_of(kInput, place.outer, ivec4(max(at.xyz, 0), 0)) +
                            max(along, 0) * input_strides.w);
  finish(mix(x, filler, lessThan(along | at.x | at.y | at.z, ivec4(0))), place);
}
