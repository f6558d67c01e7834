// Depthwise convolution. The tensors' axes are image, y, x and channel, and the weights' tap and channel.
// An invocation takes kPixels outputs of a row that lie one dilation apart, since those share their inputs.
// The grid's axes are image, y, run of pixels, place within the dilation, and quad of channels.

layout(constant_id = 20) const int kPixels = 4;
layout(constant_id = 21) const int kTaps = 3;    // Along x,
layout(constant_id = 22) const int kStride = 1;  // as is this.

const int kSpan = (kPixels - 1) * kStride + kTaps;

void depthwise_kernel() {
  const int block_taps = sizes[3].y;
  const ivec2 input_extent = input_size, tap_step = dilation;
  const ivec4 input_strides = ports[kInput].inner;
  const int tap_rows = taps.x, tap_stride = ports[kWeights].inner.z;

  const Place cell = quad_at(invocation_index());
  const int image = cell.outer.w, y = cell.inner.x, channel = cell.inner.w;
  const int spacing = grid[6].value, first_x = cell.inner.y * kPixels * spacing + cell.inner.z;
  const ivec2 corner = ivec2(y, first_x) * stride - pad;
  const ivec4 source = locate(kInput, Place(ivec4(0), ivec4(image, 0, 0, channel), cell.lanes));
  const ivec4 weights = locate(kWeights, Place(ivec4(0), ivec4(0, 0, 0, channel), cell.lanes));

  Accumulator sums[kPixels];
  [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = empty_sum();
  int next_block = 0;
  for (int row = 0; row < tap_rows; ++row) {
    vec4 x[kSpan];
    [[unroll]] for (int i = 0; i < kSpan; ++i) {
      const ivec2 at = corner + ivec2(row, i) * tap_step;
      const bool inside = all(lessThan(uvec2(at), uvec2(input_extent)));
      const int offset = inside ? at.x * input_strides.y + at.y * input_strides.z : 0;
      x[i] = mix(vec4(0), read_input(source + offset), bvec4(inside));
    }
    [[unroll]] for (int t = 0; t < kTaps; ++t) {
      if (kBlocked && row * kTaps + t == next_block) {
        [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = block_ended(sums[p]);
        next_block += block_taps;
      }
      const vec4 w = read_weights(weights + (row * kTaps + t) * tap_stride);
      [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = extended(sums[p], x[p * kStride + t], w);
    }
  }

  [[unroll]] for (int p = 0; p < kPixels; ++p) {
    const int at = first_x + p * spacing;
    finish(sum_of(sums[p]), Place(ivec4(0), ivec4(image, y, min(at, output_size.y - 1), channel),
                                    at < output_size.y ? cell.lanes : 0));
  }
}
