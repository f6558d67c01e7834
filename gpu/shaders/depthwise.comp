// Depthwise convolution. The tensors' axes are image, y, x and channel, and the weights' tap and channel.
// An invocation takes kPixels outputs of a row that lie one dilation apart, since those share their inputs.
// The grid's axes are image, place within the dilation, y, run of pixels, and quad of channels.

layout(constant_id = 20) const int kPixels = 4;
layout(constant_id = 21) const int kTaps = 3;    // Of a row within one block, or 1 to take them in turn.
layout(constant_id = 22) const int kStride = 1;  // Along x.

const int kSpan = (kPixels - 1) * kStride + kTaps;

void depthwise_kernel() {
  const Place cell = quad_at(invocation_index());
  const int spacing = grid[4].value, first_x = cell.inner.z * kPixels * spacing + cell.inner.x;
  const Place run = Place(ivec4(0), ivec4(cell.outer.w, cell.inner.y, first_x, cell.inner.w), cell.lanes);
  const ivec2 corner = run.inner.yz * stride - pad;
  const ivec2 pixel_strides = input_strides.yz >> kInputShift;
  const ivec4 source = locate_channel(kInput, run) >> kInputShift;
  ivec4 weights = locate(kWeights, Place(ivec4(0), ivec4(0, 0, 0, run.inner.w), run.lanes)) >> kWeightsShift;
  const int block_taps = sizes[3].y, tap_step = weight_strides.z >> kWeightsShift;

  Accumulator sums[kPixels];
  [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = empty_sum();
  ivec2 tap = ivec2(0);
  for (int number = 0, next_block = 0; tap.x < taps.x; number += kTaps) {
    if (kBlocked && number == next_block) {
      [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = block_ended(sums[p]);
      next_block += block_taps;
    }
    const ivec2 first = corner + tap * dilation;
    const int start = first.x * pixel_strides.x + first.y * pixel_strides.y, step = dilation.y * pixel_strides.y;
    vec4 x[kSpan];
    [[unroll]] for (int i = 0; i < kSpan; ++i) {
      const bool inside = is_inside(first + ivec2(0, i * dilation.y));
      x[i] = mix(vec4(0), fetch_input(source + only_if(inside, start + i * step)), bvec4(inside));
    }
    [[unroll]] for (int t = 0; t < kTaps; ++t) {
      const vec4 w = fetch_weights(weights);
      weights += tap_step;
      [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = extended(sums[p], x[p * kStride + t], w);
    }
    tap = kTaps == 1 && tap.y + 1 < taps.y ? ivec2(tap.x, tap.y + 1) : ivec2(tap.x + 1, 0);
  }

  vec4 results[kPixels];
  [[unroll]] for (int p = 0; p < kPixels; ++p) results[p] = sum_of(sums[p]);
  [[unroll]] for (int p = 0; p < rounds(kPixels, kUnrollsEpilogue); ++p) {
    const int x = run.inner.z + p * spacing;
    finish(results[0], Place(ivec4(0), ivec4(run.inner.xy, min(x, output_size.y - 1), run.inner.w),
                             x < output_size.y ? run.lanes : 0));
    [[unroll]] for (int j = 1; j < kPixels; ++j) results[j - 1] = results[j];
  }
}
