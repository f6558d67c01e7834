// Reduces each block of a line, in the lanes and the tree that define a sum. A line is one or two axes of the
// input that are not in the grid. The number of the block becomes the coordinate of the outermost axis.

// Either one invocation has all the tree's lanes, or each of a team has one.
layout(constant_id = 50) const int kLanes = 16;
layout(constant_id = 51) const int kTeam = 1;

const int kWidth = kLanes * kTeam;

void reduce_kernel() {
  const int line_length = sizes[0].x, block_length = sizes[0].y, blocks = sizes[0].z;
  const vec4 neutral = from_bits(sizes[0].wwww);
  const ivec2 strides = sizes[1].xy;
  const Divisor inner = divisors[0], cells = divisors[1];  // The extent of the line's second axis, and `count`.

  const int member = int(gl_LocalInvocationID.x) % kTeam, index = invocation_index() / kTeam;
  const int block = min(divided(index, cells), blocks - 1);
  Place place = quad_at(index - block * count);
  const ivec4 source = locate(kInput, place);
  const int end = min((block + 1) * block_length, line_length);

  vec4 tree[kLanes];
  [[unroll]] for (int lane = 0; lane < kLanes; ++lane) tree[lane] = neutral;
  for (int first = block * block_length + member; first < end; first += kWidth) {
    [[unroll]] for (int lane = 0; lane < kLanes; ++lane) {
      const int i = min(first + lane, end - 1), outer = divided(i, inner);
      const vec4 x = read_input(source + outer * strides.x + (i - outer * inner.value) * strides.y);
      tree[lane] = combine(tree[lane], mix(neutral, x, bvec4(first + lane < end)));
    }
  }
  [[unroll]] for (int level = 3; level >= 0; --level) {
    const int reach = 1 << level;
    if (kTeam > 1) {
      if (member >> level == 1) shared_quads[gl_LocalInvocationID.x] = tree[0];
      barrier();
      if (member < reach) tree[0] = combine(tree[0], shared_quads[gl_LocalInvocationID.x + reach]);
    }
    [[unroll]] for (int lane = 0; lane < 8; ++lane) {
      if (lane < reach && reach < kLanes) tree[lane] = combine(tree[lane], tree[lane + reach]);
    }
  }
  if (member != 0) return;
  place.outer.x = block;
  finish(tree[0], place);
}
