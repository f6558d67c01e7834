// Convolutions and matrix products, as rows of inputs times a matrix of weights. The last three axes are
//   of the input:   y, x, depth
//   of the weights: tap, depth, column
//   of the output:  y, x, column
// and the ones before are a batch. An invocation keeps a tile of kRows by kQuads sums in registers.

layout(constant_id = 10) const int kRows = 4;
layout(constant_id = 11) const int kQuads = 2;
layout(constant_id = 12) const int kStep = 4;          // The depth that one read of the input covers.
layout(constant_id = 13) const bool kRagged = false;   // Whether kStep does not divide the depth.
layout(constant_id = 14) const bool kWindowed = true;  // If false, there is one tap, and it is inside.
layout(constant_id = 15) const bool kShares = false;   // Whether a work group shares what it reads.
// An emulated multiply-add is too long to have a copy for each depth of a step.
layout(constant_id = 16) const bool kUnrollsStep = true;

// Such a group is kDown by kAcross invocations, and takes one quad of depth for each of kAcross at a time.
const int kAcross = 8, kDown = 16, kSharedDepth = 4 * kAcross;

// Consecutive invocations write, and read, different banks of the shared memory.
int input_slot(const int row, const int down, const int quad) {
  return (row * kDown + down) * kAcross + (quad ^ (down & (kAcross - 1)));
}
int weight_slot(const int k, const int quad, const int across) {
  return (kRows * kDown + k * kQuads + quad) * kAcross + across;
}

vec4 inputs_at(const int pixel, const bool inside, const int k, const int depth, const int depth_stride) {
  const int present = kRagged ? depth - k : kStep;
  const vec4 x = read_input(pixel + (k + lane_numbers(present)) * depth_stride);
  return mix(vec4(0), x, both(bvec4(inside), lessThan(ivec4(0, 1, 2, 3), ivec4(present))));
}

vec4 weights_at(const ivec4 columns, const int k, const int depth, const int depth_stride) {
  if (!kRagged) return read_weights(columns + k * depth_stride);
  return mix(vec4(0), read_weights(columns + min(k, depth - 1) * depth_stride), bvec4(k < depth));
}

void product_kernel() {
  const int depth = sizes[3].x, step_depth = kUnrollsStep ? kStep : sizes[3].w;
  const ivec2 block = sizes[3].yz;  // In fp16-math: the taps and the depth of one block.
  const ivec4 input_strides = ports[kInput].inner, weight_strides = ports[kWeights].inner;
  const ivec2 input_extent = input_size, tap_count = taps, tap_step = dilation;

  const int index = kShares ? group_index() : invocation_index();
  const Place cell = cell_at(min(index, count - 1));
  const int across = int(gl_LocalInvocationID.x) % kAcross, down = int(gl_LocalInvocationID.x) / kAcross;
  const int first_row = (kShares ? cell.inner.z * kDown + down : cell.inner.z) * kRows;
  const int first_column = (kShares ? cell.inner.w * kAcross + across : cell.inner.w) * kQuads * 4;
  const ivec4 batch = ivec4(cell.inner.x, 0, 0, 0);

  // A tile that hangs over an edge repeats the last row or quad.
  const int rows = output_size.x * output_size.y;
  ivec2 pixels[kRows], corners[kRows];
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    const int row = min(first_row + r, rows - 1), y = divided(row, divisors[0]);
    pixels[r] = ivec2(y, row - y * output_size.y);
    corners[r] = pixels[r] * stride - pad;
  }
  int columns[kQuads];
  ivec4 weights[kQuads];
  [[unroll]] for (int q = 0; q < kQuads; ++q) {
    columns[q] = min(first_column + 4 * q, (lanes - 1) & ~3);
    weights[q] = locate(kWeights, Place(cell.outer, ivec4(batch.xyz, columns[q]), lanes - columns[q]));
  }
  const int image = offset_of(kInput, cell.outer, batch);

  Accumulator sums[kRows * kQuads];
  [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) sums[i] = empty_sum();

  ivec2 tap = ivec2(0);
  int next_block = 0;
  for (int number = 0; number < (kWindowed ? tap_count.x * tap_count.y : 1); ++number) {
    int sources[kRows];
    bool inside[kRows];
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      const ivec2 at = corners[r] + tap * tap_step;
      inside[r] = !kWindowed || all(lessThan(uvec2(at), uvec2(input_extent)));
      sources[r] = image + (inside[r] ? at.x * input_strides.y + at.y * input_strides.z : 0);
    }
    const int tap_weights = number * weight_strides.y;
    int cut = number == next_block ? 0 : block.y;
    if (number == next_block) next_block += block.x;

    for (int k = 0; k < (kStep == 2 || kStep == 3 ? kStep : depth); k += kStep) {
      if (kBlocked && k == cut) {
        [[unroll]] for (int i = 0; i < kRows * kQuads; ++i) sums[i] = block_ended(sums[i]);
        cut += block.y;
      }
      const int in_shared = k & (kSharedDepth - 1);
      if (kShares && in_shared == 0) {
        barrier();
        [[unroll]] for (int r = 0; r < kRows; ++r) {
          shared_quads[input_slot(r, down, across)] =
              inputs_at(sources[r], inside[r], min(k + 4 * across, (depth - 1) & ~3), depth, input_strides.w);
        }
        [[unroll]] for (int i = 0; i < kSharedDepth; i += kDown) {
          const int own = kRagged ? k + i + down : min(k + i + down, depth - 1);
          [[unroll]] for (int q = 0; q < kQuads; ++q) {
            shared_quads[weight_slot(i + down, q, across)] =
                weights_at(weights[q] + tap_weights, own, depth, weight_strides.z);
          }
        }
        barrier();
      }

      vec4 x[kRows];
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        x[r] = kShares ? shared_quads[input_slot(r, down, in_shared >> 2)]
                       : inputs_at(sources[r], inside[r], k, depth, input_strides.w);
      }
      [[unroll]] for (int i = 0; i < step_depth; ++i) {
        [[unroll]] for (int q = 0; q < kQuads; ++q) {
          const vec4 w = kShares ? shared_quads[weight_slot(in_shared + i, q, across)]
                                 : weights_at(weights[q] + tap_weights, k + i, depth, weight_strides.z);
          [[unroll]] for (int r = 0; r < kRows; ++r)
            sums[r * kQuads + q] = extended(sums[r * kQuads + q], x[r].xxxx, w);
        }
        [[unroll]] for (int r = 0; r < kRows; ++r) x[r] = x[r].yzwx;
      }
    }
    tap = tap.y + 1 < tap_count.y ? ivec2(tap.x, tap.y + 1) : ivec2(tap.x + 1, 0);
  }

  [[unroll]] for (int r = 0; r < kRows; ++r) {
    [[unroll]] for (int q = 0; q < kQuads; ++q) {
      const bool exists = index < count && first_row + r < rows && first_column + 4 * q < lanes;
      finish(sum_of(sums[r * kQuads + q]),
             Place(cell.outer, ivec4(batch.x, pixels[r], columns[q]), exists ? min(lanes - columns[q], 4) : 0));
    }
  }
}
