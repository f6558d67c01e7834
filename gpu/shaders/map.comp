#version 450
// Copies, changes of layout and element-wise expressions: all of the work is in the hooks.

#extension GL_GOOGLE_include_directive : require
#include "kernel.glsl"

void main() {
  const Place place = quad_at(invocation_index());
  finish(read_input(locate(kInput, place)), place);
}
