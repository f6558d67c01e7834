// Copies, changes of layout and element-wise expressions: all of the work is in the hooks.

void map_kernel() {
  const Place place = quad_at(invocation_index());
  finish(read_input(locate(kInput, place)), place);
}
