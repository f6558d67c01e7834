#version 450
// Reduces each block of a line, in the lanes and the tree that define a sum. A line is one or two axes of the
// input that are not in the grid. The number of the block becomes the coordinate of the outermost axis.

#extension GL_GOOGLE_include_directive : require
#include "kernel.glsl"

// Either one invocation has all the tree's lanes, or each of a team has one.
layout(constant_id = 2) const int kLanes = 16;
layout(constant_id = 3) const int kTeam = 1;

#define line_length sizes[0].x
#define block_length sizes[0].y
#define blocks sizes[0].z
#define starting_value intBitsToFloat(sizes[0].w)
#define line_strides sizes[1].xy
#define inner_extent divisors[0]
#define cells divisors[1]

const int kWidth = kLanes * kTeam;
shared vec4 partial[kTeam > 1 ? gl_WorkGroupSize.x : 1];

vec4 combine(const vec4 a, const vec4 b) { return a + b; }  // hook

void main() {
  const int member = int(gl_LocalInvocationID.x) % kTeam, index = invocation_index() / kTeam;
  const int block = min(divided(index, cells), blocks - 1);
  Place place = quad_at(index - block * count);
  const ivec4 source = locate(kInput, place);
  const int end = min((block + 1) * block_length, line_length);
  const ivec2 strides = line_strides;
  const Divisor inner = inner_extent;
  const vec4 neutral = vec4(starting_value);

  vec4 tree[kWidth];
  [[unroll]] for (int lane = 0; lane < kLanes; ++lane) tree[lane] = neutral;
  for (int first = block * block_length + member; first < end; first += kWidth) {
    [[unroll]] for (int lane = 0; lane < kLanes; ++lane) {
      const int i = min(first + lane, end - 1), outer = divided(i, inner);
      const vec4 x = read_input(source + outer * strides.x + (i - outer * inner.value) * strides.y);
      tree[lane] = combine(tree[lane], mix(neutral, x, bvec4(first + lane < end)));
    }
  }
  if (kTeam > 1) {
    partial[gl_LocalInvocationID.x] = tree[0];
    barrier();
    if (member != 0) return;
    [[unroll]] for (int lane = 1; lane < kTeam; ++lane) tree[lane] = partial[gl_LocalInvocationID.x + lane];
  }
  [[unroll]] for (int level = 3; level >= 0; --level) {
    [[unroll]] for (int lane = 0; lane < 8; ++lane) {
      if (lane < 1 << level && 1 << level < kWidth) tree[lane] = combine(tree[lane], tree[lane + (1 << level)]);
    }
  }
  place.outer.x = block;
  finish(tree[0], place);
}
