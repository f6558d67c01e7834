// Interpolates along x, and then along y. The grid ends in y, x and the channels, or in y, nothing and x. For
// each output along an axis, its table has a quad for each pair of taps: two indices, then their weights.

layout(constant_id = 80) const bool kHasY = true;
layout(constant_id = 81) const bool kLanesAlongX = false;
layout(constant_id = 82) const bool kTwoTaps = true;  // Along both axes.
// Whether the products along x are exact, as those of fp16 numbers with weights such as 3/4 are.
layout(constant_id = 83) const bool kExactAlongX = false;

vec4 weighted(const bool is_first, const bool is_exact, const vec4 sum, const vec4 x, const vec4 weight) {
  if (is_first) return x * weight;
  if (is_exact) return multiply_then_add(x, weight, sum);
  return fused(x, weight, sum);
}

void resize_kernel() {
  const Place place = quad_at(invocation_index());
  const ivec2 table_starts = sizes[0].xy, pairs = kTwoTaps ? ivec2(1) : sizes[0].zw;
  const ivec4 strides = input_strides;
  const int x_stride = kLanesAlongX ? strides.w : strides.z;
  const ivec4 outputs = kLanesAlongX ? place.inner.w + lane_numbers(place.lanes) : ivec4(place.inner.z);
  const ivec4 x_entries = table_starts.y + outputs * pairs.y;
  const int y_entries = table_starts.x + place.inner.y * pairs.x;
  const ivec4 source = kLanesAlongX
                           ? ivec4(offset_of(kInput, place.outer, ivec4(place.inner.x, 0, 0, 0)))
                           : locate(kInput, Place(place.outer, ivec4(place.inner.x, 0, 0, place.inner.w), place.lanes));

  vec4 result = vec4(0);
  for (int down = 0; down < (kHasY ? pairs.x : 1); ++down) {
    const uvec4 y = kHasY ? source2_quads[y_entries + down] : uvec4(0);
    vec4 rows[2] = vec4[](vec4(0), vec4(0));
    for (int across = 0; across < pairs.y; ++across) {
      uvec4 x[4];
      [[unroll]] for (int lane = 0; lane < 4; ++lane)
        x[lane] = kLanesAlongX || lane == 0 ? source2_quads[x_entries[lane] + across] : x[0];
      [[unroll]] for (int tap = 0; tap < 2; ++tap) {
        const ivec4 columns = source + ivec4(x[0][tap], x[1][tap], x[2][tap], x[3][tap]) * x_stride;
        const vec4 weight = as_floats(uvec4(x[0][tap + 2], x[1][tap + 2], x[2][tap + 2], x[3][tap + 2]));
        [[unroll]] for (int row = 0; row < (kHasY ? 2 : 1); ++row) {
          const vec4 inputs = read_input(columns + int(y[row]) * strides.y);
          rows[row] = weighted(across + tap == 0, kExactAlongX, rows[row], inputs, weight);
        }
      }
    }
    result = kHasY ? fused(rows[1], as_floats(y.wwww), weighted(down == 0, false, result, rows[0], as_floats(y.zzzz)))
                   : rows[0];
  }
  finish(result, place);
}
