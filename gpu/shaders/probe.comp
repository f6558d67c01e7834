// Applies each operation that gpu/probe.cpp judges to three rows of numbers, and gives a row for each, in the
// order of its table.

void probe_kernel() {
  const int index = invocation_index();
  if (index >= count) return;
  const vec4 a = as_floats(source1_quads[index]);
  const vec4 b = as_floats(source1_quads[count + index]);
  const vec4 c = as_floats(source1_quads[2 * count + index]);
#ifdef NATIVE_HALF
  const vec4 results[] = {sum_of(extended(Accumulator(Terms(c), vec4(0), ivec4(0)), a, b))};
#else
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
      branching_fma(a, b, c),
      driver_fma(a, b, c),
      widen(driver_narrow(a).xyxy),
      driver_widen(narrow(c).xyxy),
  };
#endif
  [[unroll]] for (int row = 0; row < results.length(); ++row)
    target_quads[row * count + index] = floatBitsToUint(results[row]);
}
