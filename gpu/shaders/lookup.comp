#version 450
// Nearest resizing, padding and gathering. Along each of the last four axes, a table may say which input each
// output is. An entry of -1 stands for the filler.

#extension GL_GOOGLE_include_directive : require
#include "kernel.glsl"

layout(constant_id = 2) const int kTabled = 0;  // A bit for each of the four axes.

#define table_starts sizes[0]
#define filler intBitsToFloat(sizes[1].x)

void main() {
  const Place place = quad_at(invocation_index());
  ivec4 at = place.inner;
  [[unroll]] for (int axis = 0; axis < 3; ++axis) {
    if ((kTabled >> axis & 1) != 0) at[axis] = int(source2_words[table_starts[axis] + at[axis]]);
  }
  const ivec4 along = kTabled >= 8 ? ivec4(source2_quads[(table_starts.w + at.w) >> 2])
                                   : at.w + lane_numbers(place.lanes);
  const vec4 x = read_input(offset_of(kInput, place.outer, ivec4(max(at.xyz, 0), 0)) +
                            max(along, 0) * ports[kInput].inner.w);
  finish(mix(x, vec4(filler), lessThan(along | at.x | at.y | at.z, ivec4(0))), place);
}
