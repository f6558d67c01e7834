// Convolutions and matrix products, as rows of inputs times a matrix of weights. The last three axes are
//   of the input:   y, x, depth
//   of the weights: tap, depth, column
//   of the output:  y, x, column
// and the ones before are a batch.

layout(constant_id = 13) const int kStep = 4;  // The depth that one read of the input covers.
// The steps in a round of the main loop. An emulated multiply-add is too long for that loop, and has 0.
layout(constant_id = 14) const int kSteps = 1;
layout(constant_id = 15) const bool kHasRest = false;  // Whether the main loop leaves some of the depth.
layout(constant_id = 16) const bool kWindowed = true;  // If false, there is one tap, and it is inside.
layout(constant_id = 17) const bool kPacked = false;   // Whether it multiplies words of four bytes.

#define depth sizes[3].x
#define block_taps sizes[3].y
#define block_depth sizes[3].z
#define byte_offsets uint(sizes[3].w)  // What makes the input's bytes unsigned.
#define depth_stride input_strides.w
#define weight_step (weight_strides.z >> kWeightsShift)

// The positions of the next inputs and weights, and the depth at which the next block starts.
int next_inputs[kRows];
bool row_is_inside[kRows];
ivec4 next_weights[kQuads];
int next_cut;

ivec4 positions_in_row(const int row, const int present) {
  return next_inputs[row] + lane_numbers(present) * depth_stride;
}
int input_steps(const int steps) { return kInputShift > 0 ? steps : steps * kStep * depth_stride; }

// A work group stages one step for each of kAcross at a time. Consecutive invocations write, and read, different
// banks of the shared memory.
const int kStagedDepth = 4 * kAcross;
int input_slot(const int row, const int step) {
  return (row * kDown + down_group()) * kAcross + (step ^ (down_group() & (kAcross - 1)));
}
int weight_slot(const int k, const int quad) { return (kRows * kDown + k * kQuads + quad) * kAcross + across_group(); }

void stage(const int k) {
  const int step = min((k >> 2) + across_group(), (depth - 1) >> 2);
  vec4 x[kRows], w[kStagedDepth / kDown][kQuads];
  [[unroll]] for (int r = 0; r < kRows; ++r)
    x[r] = fetch_input(positions_in_row(r, depth - 4 * step) + input_steps(step));
  [[unroll]] for (int i = 0; i < kStagedDepth / kDown; ++i) {
    const int along = min(k + i * kDown + down_group(), depth - 1) * weight_step;
    [[unroll]] for (int q = 0; q < kQuads; ++q) w[i][q] = fetch_weights(next_weights[q] + along);
  }
  barrier();
  [[unroll]] for (int r = 0; r < kRows; ++r)
    shared_quads[input_slot(r, across_group())] = mix(vec4(0), x[r], bvec4(row_is_inside[r]));
  [[unroll]] for (int i = 0; i < kStagedDepth / kDown; ++i) {
    [[unroll]] for (int q = 0; q < kQuads; ++q) shared_quads[weight_slot(i * kDown + down_group(), q)] = w[i][q];
  }
  barrier();
}

void start_round(const int k) {
  if (kBlocked && k == next_cut) {
    [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) tile_sums[i] = block_ended(tile_sums[i]);
    next_cut += block_depth;
  }
  if (kStages && (k & (kStagedDepth - 1)) == 0) stage(k);
}

void add_floats(const int k, const int terms) {
  const int staged = k & (kStagedDepth - 1);
  vec4 x[kRows];
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    x[r] = kStages ? shared_quads[input_slot(r, staged >> 2)]
                   : mix(vec4(0), fetch_input(positions_in_row(r, terms)), bvec4(row_is_inside[r]));
    if (!kStages) next_inputs[r] += input_steps(1);
  }
  [[unroll]] for (int i = 0; i < terms; ++i) {
    [[unroll]] for (int q = 0; q < kQuads; ++q) {
      const vec4 w = kStages ? shared_quads[weight_slot(staged + i, q)] : fetch_weights(next_weights[q]);
      if (!kStages) next_weights[q] += weight_step;
      [[unroll]] for (int r = 0; r < kRows; ++r)
        tile_sums[r * kQuads + q] = extended(tile_sums[r * kQuads + q], x[r].xxxx, w);
    }
    [[unroll]] for (int r = 0; r < kRows; ++r) x[r] = x[r].yzwx;
  }
}

// In words of bytes, all is unsigned, since every GPU that has dot products has them for that. With X and W for the
// bytes, and x and w for their zero points, the sum of (X - x)(W - w) is that of X W - x (W - w) - X w. Each tap's
// weights begin with two rows (gpu/lower/bytes.cpp): the sum of x (W - w), and w.
uint row_totals[kRows];

void start_bytes() {
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const ivec4 excess = ivec4(source2_quads[next_weights[q].x]);
    next_weights[q] += 2 * weight_step;
    [[unroll]] for (int r = 0; r < kRows; ++r)
      tile_sums[r * kQuads + q].whole -= mix(ivec4(0), excess, bvec4(row_is_inside[r]));
  }
}

void add_bytes(const int terms) {
  uint x[kRows];
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    const uint bytes = fetch_input_bytes(positions_in_row(r, terms)) ^ byte_offsets;
    x[r] = row_is_inside[r] ? bytes : 0u;
    next_inputs[r] += input_steps(1);
    row_totals[r] += byte_dot(x[r], 0x01010101u);
  }
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const uvec4 w = source2_quads[next_weights[q].x];
    next_weights[q] += weight_step;
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      tile_sums[r * kQuads + q].whole +=
          ivec4(byte_dot(x[r], w.x), byte_dot(x[r], w.y), byte_dot(x[r], w.z), byte_dot(x[r], w.w));
    }
  }
}

void end_bytes() {
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const uvec4 zero_points = source2_quads[next_weights[q].x + weight_step];
    [[unroll]] for (int r = 0; r < kRows; ++r) tile_sums[r * kQuads + q].whole -= ivec4(row_totals[r] * zero_points);
  }
}

void add_step(const int k, const int terms) { kPacked ? add_bytes(terms) : add_floats(k, terms); }

void add_tap() {
  if (kPacked) start_bytes();
  const int end = kStep == 2 || kStep == 3 ? kStep : depth;
  int k = 0;
  for (; kSteps > 0 && k <= end - kSteps * kStep; k += kSteps * kStep) {
    start_round(k);
    [[unroll]] for (int step = 0; step < kSteps; ++step) add_step(k + step * kStep, kStep);
  }
  for (; kHasRest && k < depth; k += kStep) {
    start_round(k);
    add_step(k, rounds(min(depth - k, kStep), false));
  }
}

void product_kernel() {
  const Tile tile = own_tile();
  const ivec4 batch = ivec4(tile.batch, 0, 0, 0);
  const int image = offset_of(kInput, tile.outer, batch) >> kInputShift;
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    const int column = column_of(tile, q);
    next_weights[q] = locate(kWeights, Place(tile.outer, ivec4(batch.xyz, column), lanes - column)) >> kWeightsShift;
  }
  [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) tile_sums[i] = empty_sum();
  [[unroll]] for (int r = 0; r < kRows; ++r) row_totals[r] = 0;

  ivec2 tap = ivec2(0);
  for (int number = 0, next_block = 0; (kWindowed ? tap.x < taps.x : number == 0); ++number) {
    // These are worked out for each tap, so as not to take registers during it.
    const ivec2 corner = ivec2(tile.y, tile.x) * stride - pad, pixel_strides = input_strides.yz >> kInputShift;
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      const ivec2 at = corner + tap * dilation + ivec2(0, r * stride.y);
      const bool is_there = kWindowed ? is_inside(at) : at.y < input_size.y;
      row_is_inside[r] = !kWindowed || is_there;
      next_inputs[r] = image + only_if(is_there, at.x * pixel_strides.x + at.y * pixel_strides.y);
    }
    next_cut = number == next_block ? 0 : block_depth;
    if (kBlocked && number == next_block) next_block += block_taps;
    add_tap();
    tap = tap.y + 1 < taps.y ? ivec2(tap.x, tap.y + 1) : ivec2(tap.x + 1, 0);
    const int tap_step = kWindowed && tap.x < taps.x ? weight_strides.y >> kWeightsShift : 0;
    const int rows_read = kStages ? 0 : kPacked ? 2 + ((depth + 3) >> 2) : depth;
    [[unroll]] for (int q = 0; q < kQuads; ++q) next_weights[q] += tap_step - rows_read * weight_step;
  }
  if (kPacked) end_bytes();
  finish_tile(tile);
}

#undef depth
#undef block_taps
#undef block_depth
