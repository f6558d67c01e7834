// The transforms of kernels/winograd_transforms.hpp, before and after the 36 products that product.comp does.
// The grid's axes are image, place within the dilation along y and x, run of tiles along y and x, and
// quad of channels. A dispatch takes a range of its cells, whose transforms lie as [position][cell].
//
// A cell's 36 quads would not fit the registers of a small GPU. So six invocations each transform one of its rows,
// and then, after an exchange through shared memory, one of its columns.

layout(constant_id = 30) const bool kOfInput = true;
// An emulated multiply-add is too long to have a copy of the transform for each axis and each lane.
layout(constant_id = 31) const bool kUnrolled = true;

const int kCellsInGroup = 16;
const float kRootHalf = 0.707106769, kRootTwo = 1.41421354;

vec4 scaled_plus(const float factor, const vec4 x, const vec4 addend) { return multiply_add(vec4(factor), x, addend); }

vec4[6] input_transform(const vec4 d[6]) {
  const vec4 near_even = scaled_plus(-2, d[2], d[4]), near_odd = scaled_plus(-2, d[1], d[3]);
  const vec4 far_even = scaled_plus(-0.5, d[2], d[4]), far_odd = scaled_plus(-0.5, d[1], d[3]);
  return vec4[](scaled_plus(-2.5, d[2], d[0]) + d[4], scaled_plus(kRootHalf, near_odd, near_even),
                scaled_plus(-kRootHalf, near_odd, near_even), scaled_plus(kRootTwo, far_odd, far_even),
                scaled_plus(-kRootTwo, far_odd, far_even), scaled_plus(-2.5, d[3], d[1]) + d[5]);
}

// Only the first four are results.
vec4[6] output_transform(const vec4 m[6]) {
  const vec4 near_sum = m[1] + m[2], near_difference = m[1] - m[2];
  const vec4 far_sum = m[3] + m[4], far_difference = m[3] - m[4];
  return vec4[]((m[0] + near_sum) + far_sum, scaled_plus(kRootTwo, far_difference, kRootHalf * near_difference),
                scaled_plus(2, far_sum, 0.5 * near_sum),
                scaled_plus(2 * kRootTwo, far_difference, scaled_plus(kRootHalf / 2, near_difference, m[5])),
                vec4(0), vec4(0));
}

// Of a cell's tile: image, y, x and channel.
Place corner_of(const int index) {
  const Place cell = quad_at(index);
  const ivec2 corner = cell.inner.yz * 4 * dilation + ivec2(cell.outer.w, cell.inner.x);
  return Place(ivec4(0), ivec4(cell.outer.z, corner, cell.inner.w), cell.lanes);
}

void winograd_kernel() {
  const int first_cell = sizes[3].x, cells = sizes[3].y;
  const int own = int(gl_LocalInvocationID.x) / kCellsInGroup, slot = int(gl_LocalInvocationID.x) % kCellsInGroup;
  const int wanted = group_index() * kCellsInGroup + slot, index = min(wanted, cells - 1);

  vec4 line[6];
  if (kOfInput) {
    const Place corner = corner_of(first_cell + index);
    const ivec4 source = locate_channel(kInput, corner) >> kInputShift;
    const ivec2 strides = input_strides.yz >> kInputShift;
    [[unroll]] for (int x = 0; x < 6; ++x) {
      const ivec2 at = corner.inner.yz - pad + ivec2(own, x) * dilation;
      const bool inside = is_inside(at);
      line[x] = mix(vec4(0), fetch_input(source + only_if(inside, at.x * strides.x + at.y * strides.y)), bvec4(inside));
    }
  } else {
    [[unroll]] for (int x = 0; x < 6; ++x) line[x] = as_floats(source1_quads[(own * 6 + x) * cells + index]);
  }

  const int kOutputs = kOfInput ? 6 : 4;
  const int kTurns = kUnrolled ? 1 : 4;  // For each axis.
  [[unroll]] for (int turn = 0; turn < rounds(2 * kTurns, kUnrolled); ++turn) {
    vec4 part[6];
    [[unroll]] for (int i = 0; i < 6; ++i) part[i] = kUnrolled ? line[i] : line[i].xxxx;
    part = kOfInput ? input_transform(part) : output_transform(part);
    [[unroll]] for (int i = 0; i < 6; ++i) line[i] = kUnrolled ? part[i] : vec4(line[i].yzw, part[i].x);
    if (turn != kTurns - 1) continue;
    [[unroll]] for (int x = 0; x < kOutputs; ++x) shared_quads[(own * 6 + x) * kCellsInGroup + slot] = line[x];
    barrier();
    [[unroll]] for (int y = 0; y < 6; ++y)
      line[y] = shared_quads[(y * 6 + min(own, kOutputs - 1)) * kCellsInGroup + slot];
  }

  if (wanted >= cells || own >= kOutputs) return;
  if (kOfInput) {
    [[unroll]] for (int y = 0; y < 6; ++y) target_quads[(y * 6 + own) * cells + index] = floatBitsToUint(line[y]);
    return;
  }
  const Place corner = corner_of(first_cell + index);
  [[unroll]] for (int y = 0; y < rounds(4, kUnrollsEpilogue); ++y) {
    const ivec2 at = corner.inner.yz + ivec2(y, own) * dilation;
    finish(line[0], Place(ivec4(0), ivec4(corner.inner.x, min(at, output_size - 1), corner.inner.w),
                          all(lessThan(at, output_size)) ? corner.lanes : 0));
    [[unroll]] for (int j = 1; j < 4; ++j) line[j - 1] = line[j];
  }
}
