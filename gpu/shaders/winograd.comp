// The transforms of kernels/winograd_transforms.hpp, before and after the 36 products that product.comp does.
// The grid's axes are image, then run of tiles and place within the dilation along y, the same along x, and
// quad of channels. A dispatch takes a range of its cells, whose transforms lie as [position][cell].

layout(constant_id = 30) const bool kOfInput = true;
// An emulated multiply-add is too long to have a copy of the transform for each line.
layout(constant_id = 31) const bool kUnrolled = true;

const float kRootHalf = 0.707106769, kRootTwo = 1.41421354;

vec4 scaled_plus(const float factor, const vec4 x, const vec4 addend) { return fused(vec4(factor), x, addend); }

vec4[6] input_transform(const vec4 d[6]) {
  const vec4 near_even = scaled_plus(-2, d[2], d[4]), near_odd = scaled_plus(-2, d[1], d[3]);
  const vec4 far_even = scaled_plus(-0.5, d[2], d[4]), far_odd = scaled_plus(-0.5, d[1], d[3]);
  return vec4[](scaled_plus(-2.5, d[2], d[0]) + d[4], scaled_plus(kRootHalf, near_odd, near_even),
                scaled_plus(-kRootHalf, near_odd, near_even), scaled_plus(kRootTwo, far_odd, far_even),
                scaled_plus(-kRootTwo, far_odd, far_even), scaled_plus(-2.5, d[3], d[1]) + d[5]);
}

vec4[4] output_transform(const vec4 m[6]) {
  const vec4 near_sum = m[1] + m[2], near_difference = m[1] - m[2];
  const vec4 far_sum = m[3] + m[4], far_difference = m[3] - m[4];
  return vec4[]((m[0] + near_sum) + far_sum, scaled_plus(kRootTwo, far_difference, kRootHalf * near_difference),
                scaled_plus(2, far_sum, 0.5 * near_sum),
                scaled_plus(2 * kRootTwo, far_difference, scaled_plus(kRootHalf / 2, near_difference, m[5])));
}

void winograd_kernel() {
  const int first_cell = sizes[3].x, cells = sizes[3].y, lines = kUnrolled ? 6 : sizes[3].z;
  const int index = min(invocation_index(), cells - 1);
  const Place cell = quad_at(first_cell + index);
  const int present = invocation_index() < cells ? cell.lanes : 0;
  const int image = cell.outer.z, channel = cell.inner.w;
  const ivec2 step = dilation;
  const ivec2 corner = ivec2(cell.outer.w, cell.inner.y) * 4 * step + cell.inner.xz;
  vec4 rows[6][6], line[6];

  if (kOfInput) {
    const ivec4 source = locate(kInput, Place(ivec4(0), ivec4(image, 0, 0, channel), cell.lanes));
    const ivec2 strides = ports[kInput].inner.yz, origin = corner - pad;
    [[unroll]] for (int y = 0; y < lines; ++y) {
      [[unroll]] for (int x = 0; x < 6; ++x) {
        const ivec2 at = origin + ivec2(y, x) * step;
        const bool inside = is_inside(at);
        line[x] = mix(vec4(0), read_input(source + (inside ? at.x * strides.x + at.y * strides.y : 0)), bvec4(inside));
      }
      rows[y] = input_transform(line);
    }
    [[unroll]] for (int x = 0; x < lines; ++x) {
      [[unroll]] for (int y = 0; y < 6; ++y) line[y] = rows[y][x];
      line = input_transform(line);
      [[unroll]] for (int y = 0; y < 6; ++y) {
        if (present > 0) target_quads[(y * 6 + x) * cells + index] = floatBitsToUint(line[y]);
      }
    }
  } else {
    [[unroll]] for (int y = 0; y < lines; ++y) {
      [[unroll]] for (int x = 0; x < 6; ++x) line[x] = as_floats(source1_quads[(y * 6 + x) * cells + index]);
      const vec4 row[4] = output_transform(line);
      [[unroll]] for (int x = 0; x < 4; ++x) rows[y][x] = row[x];
    }
    [[unroll]] for (int x = 0; x < lines - 2; ++x) {
      [[unroll]] for (int y = 0; y < 6; ++y) line[y] = rows[y][x];
      const vec4 column[4] = output_transform(line);
      [[unroll]] for (int y = 0; y < 4; ++y) {
        const ivec2 at = corner + ivec2(y, x) * step;
        finish(column[y], Place(ivec4(0), ivec4(image, min(at, output_size - 1), channel),
                                all(lessThan(at, output_size)) ? present : 0));
      }
    }
  }
}
