// Applies each operation that gpu/probe.cpp judges to three rows of numbers, and gives a row for each, in the
// order of its table.

// What needs an optional feature is probed apart, in case the driver cannot compile it.
layout(constant_id = 90) const int kProbed = 0;
const int kHalfTerms = 1, kByteDots = 2, kFmaExtension = 3;

void probe_kernel() {
  const int index = invocation_index();
  if (index >= count) return;
  const vec4 a = as_floats(source1_quads[index]);
  const vec4 b = as_floats(source1_quads[count + index]);
  const vec4 c = as_floats(source1_quads[2 * count + index]);
  if (kProbed == kHalfTerms) {
    target_quads[index] = floatBitsToUint(sum_of(extended(extended(empty_sum(), c, vec4(1)), a, b)));
    return;
  }
  if (kProbed == kFmaExtension) {
    target_quads[index] = floatBitsToUint(driver_fma(a, b, c));
    return;
  }
  if (kProbed == kByteDots) {
    const uvec4 x = source1_quads[index], w = source1_quads[count + index];
    target_quads[index] =
        floatBitsToUint(vec4(byte_dot(x.x, w.x), byte_dot(x.y, w.y), byte_dot(x.z, w.z), byte_dot(x.w, w.w)));
    return;
  }
  const vec4 results[] = {
      a + c,
      a * b,
      b * c + a,
      (a + b) - b,
      op_max(a, c),
      op_clamp(a, vec4(0), vec4(6)),
      op_round(a),
      op_floor(a),
      quotient(a, b),
      root(a),
      widen(narrow(a).xyxy),
      compact_fma(a, b, c),
      driver_fma(a, b, c),
      widen(driver_narrow(a).xyxy),
      driver_widen(narrow(c).xyxy),
  };
  [[unroll]] for (int row = 0; row < results.length(); ++row)
    target_quads[row * count + index] = floatBitsToUint(results[row]);
}
