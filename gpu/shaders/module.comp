#version 450
// All kernels are one module, so that they share one copy of the arithmetic. Each has ten ids for its
// specialisation constants, by its place in this list and in `Kernel` (gpu/module.hpp).

#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require

#include "kernel.glsl"
#include "accumulator.glsl"
#include "window.glsl"

#include "map.comp"
#include "tile.glsl"
#include "product.comp"
#include "depthwise.comp"
#include "winograd.comp"
#include "pool.comp"
#include "reduce.comp"
#include "argmax.comp"
#include "lookup.comp"
#include "resize.comp"
#include "probe.comp"

void kernel() {}  // hook

void main() { kernel(); }
