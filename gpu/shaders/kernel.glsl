// What every kernel starts with. An invocation works on quads: four neighbours along the last axis of its
// grid. A function marked "hook" gets its body from the linker (gpu/linker.hpp), as a list of calls to the
// others; so one kernel serves every layout, number format and fused expression, with no branch.

layout(local_size_x_id = 0) in;
// How many of the grid's eight axes are in use, counted from the last.
layout(constant_id = 1) const int kAxes = 8;
// All kernels use one array, since a device may count those of unused ones against its limit.
layout(constant_id = 3) const int kSharedQuads = 1;
shared vec4 shared_quads[kSharedQuads];
// The position of an element is its number, shifted right by 2 in a port whose lanes are adjacent.
layout(constant_id = 5) const int kInputShift = 0;
layout(constant_id = 6) const int kWeightsShift = 0;
// A long epilogue has one copy in a loop, and not one for each result.
layout(constant_id = 7) const bool kUnrollsEpilogue = true;

// The host has the same structures in gpu/parameters.hpp.
struct Divisor {
  int value;
  uint multiplier;
  int shift, unused;
};

// A tensor's strides along the axes of the grid.
struct Port {
  ivec4 outer, inner;
  int offset;
};

const int kOutput = 0, kInput = 1, kWeights = 2;

// What loops use is pushed. Some GPUs would keep it in registers if it came from a buffer.
layout(push_constant) uniform Pushed {
  int count;        // Of the grid's cells.
  int lanes;        // The extent of the last axis, in elements.
  int first_group;  // A large grid is shared out over several dispatches.
  int zero;         // Which the compiler cannot know.
  ivec4 sizes[4];   // Each kernel says what these and `divisors` are.
  ivec4 input_strides, weight_strides;  // The inner ones of those ports.
};

layout(std140, binding = 0) uniform Parameters {
  layout(offset = 112) Divisor grid[8];
  Divisor divisors[2];
  Port ports[16];
  vec4 constants[17];
};

// The bound of a loop. Drivers ignore a request not to unroll one, but cannot unroll what they cannot count.
int rounds(const int number, const bool unrolls) { return unrolls ? number : number + zero; }

#include "arithmetic.glsl"
#include "half.glsl"
#include "math.glsl"
#include "operations.glsl"

// Coordinates along the eight axes, and the quad's lanes that exist. With none, nothing is written.
struct Place {
  ivec4 outer, inner;
  int lanes;
};

int divided(const int n, const Divisor divisor) {
  uint high, low;
  umulExtended(uint(n), divisor.multiplier, high, low);
  return int((high + uint(n)) >> divisor.shift);
}

// Work groups come in rows, since a device may take only 65535 along each dimension. The last row may
// reach beyond the grid, or into the next dispatch's part, and then only writes what that one will.
int group_index() { return first_group + int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int invocation_index() { return group_index() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

Place cell_at(int index) {
  int at[8] = int[](0, 0, 0, 0, 0, 0, 0, 0);
  [[unroll]] for (int axis = 7; axis > 8 - kAxes; --axis) {
    const int rest = divided(index, grid[axis]);
    at[axis] = index - rest * grid[axis].value;
    index = rest;
  }
  at[8 - kAxes] = index;
  return Place(ivec4(at[0], at[1], at[2], at[3]), ivec4(at[4], at[5], at[6], at[7]), 4);
}

// Where the last axis counts quads. An invocation past the end reads what the last one does, and writes nothing.
Place quad_at(const int index) {
  Place place = cell_at(min(index, count - 1));
  place.inner.w *= 4;
  place.lanes = index < count ? min(lanes - place.inner.w, 4) : 0;
  return place;
}

// The lanes that do not exist repeat the last that does.
ivec4 lane_numbers(const int present) { return ivec4(0, min(ivec3(1, 2, 3), max(present - 1, 0))); }

int offset_of(const int port, const ivec4 outer, const ivec4 inner) {
  const ivec4 terms = outer * ports[port].outer + inner * ports[port].inner;
  return ports[port].offset + terms.x + terms.y + terms.z + terms.w;
}

ivec4 locate(const int port, const Place place) {
  return offset_of(port, place.outer, place.inner) + lane_numbers(place.lanes) * ports[port].inner.w;
}

// For a port that is the same at every pixel, such as a bias, so that a tile reads it once.
ivec4 locate_channel(const int port, const Place place) {
  return locate(port, Place(place.outer, ivec4(place.inner.x, 0, 0, place.inner.w), place.lanes));
}

vec4 constant(const int index) { return vec4(constants[index >> 2][index & 3]); }

// Debian 12's lavapipe traces a branch's condition back to the constants along every path, which through a function
// such as sigmoid never ends. It gives up at an index that it cannot know.
vec4 hidden_constant(const int index) { return vec4(constants[(index >> 2) + zero][index & 3]); }

// Each buffer is seen in three widths. `at` holds the positions of the four lanes.
#define VIEWS(name, number, use)                                                             \
  layout(binding = number) use buffer name##Words { uint name##_words[]; };                  \
  layout(binding = number) use buffer name##Pairs { uvec2 name##_pairs[]; };                 \
  layout(binding = number) use buffer name##Quads { uvec4 name##_quads[]; };
#define SOURCE(name, number)                                                                 \
  VIEWS(name, number, readonly restrict)                                                     \
  uvec4 name##_quad(const ivec4 at) { return name##_quads[at.x]; }                           \
  uvec4 name##_pair(const ivec4 at) { return name##_pairs[at.x].xyxy; }                      \
  uvec4 name##_one(const ivec4 at) { return uvec4(name##_words[at.x]); }                     \
  uvec4 name##_each(const ivec4 at) {                                                        \
    return uvec4(name##_words[at.x], name##_words[at.y], name##_words[at.z], name##_words[at.w]); \
  }

VIEWS(target, 1, writeonly)
SOURCE(source1, 2)
SOURCE(source2, 3)
SOURCE(source3, 4)
SOURCE(source4, 5)
SOURCE(source5, 6)
SOURCE(source6, 7)
SOURCE(source7, 8)

ivec4 shifted(const ivec4 at, const int bits) { return at >> bits; }
vec4 as_floats(const uvec4 words) { return uintBitsToFloat(words); }
vec4 as_halves(const uvec4 words, const ivec4 at) {
  const uvec4 halves = (words >> ((at & 1) << 4)) & 0xFFFFu;
  return driver_widen(halves.xzxz | (halves.ywyw << 16));
}
// Of int64 elements, which are indices that fit their first word.
ivec4 low_words(const ivec4 at, const int is_adjacent) {
  return 2 * (is_adjacent != 0 ? 4 * at.x + ivec4(0, 1, 2, 3) : at);
}
vec4 as_indices(const uvec4 words) { return vec4(words); }
ivec4 each_byte() { return ivec4(0, 1, 2, 3); }
vec4 as_bytes(const uvec4 words, const ivec4 at) { return vec4((words >> ((at & 3) << 3)) & 255u); }
vec4 as_signed_bytes(const uvec4 words, const ivec4 at) { return as_bytes(words ^ 0x80808080u, at) - 128.0; }

uint first_word(const uvec4 words) { return words.x; }
// In two's complement, if they are signed.
uint packed_bytes(const vec4 value) {
  const uvec4 bytes = (uvec4(ivec4(value)) & 255u) << uvec4(0, 8, 16, 24);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}

void write_quad(const vec4 value, const Place place) {
  const int at = offset_of(kOutput, place.outer, place.inner);
  if (place.lanes > 0) target_quads[at >> 2] = floatBitsToUint(value);
}

void write_halves(const vec4 value, const Place place) {
  const int at = offset_of(kOutput, place.outer, place.inner);
  if (place.lanes > 0) target_pairs[at >> 2] = narrow(value);
}

void write_bytes(const vec4 value, const Place place) {
  const int at = offset_of(kOutput, place.outer, place.inner);
  if (place.lanes > 0) target_words[at >> 2] = packed_bytes(value);
}

void write_one(const vec4 value, const Place place) {
  if (place.lanes > 0) target_words[offset_of(kOutput, place.outer, place.inner)] = floatBitsToUint(value.x);
}

void write_each(const vec4 value, const Place place) {
  const ivec4 at = locate(kOutput, place);
  [[unroll]] for (int lane = 0; lane < 4; ++lane) {
    if (lane < place.lanes) target_words[at[lane]] = floatBitsToUint(value[lane]);
  }
}

void write_indices(const vec4 value, const Place place) {
  const ivec4 at = locate(kOutput, place);
  [[unroll]] for (int lane = 0; lane < 4; ++lane) {
    if (lane < place.lanes) target_pairs[at[lane]] = uvec2(value[lane], 0);
  }
}

// Hooks that take positions.
vec4 fetch_input(const ivec4 at) { return vec4(zero); }  // Hidden too, where a dispatch has no input.
vec4 fetch_weights(const ivec4 at) { return vec4(0); }
uint fetch_input_bytes(const ivec4 at) { return packed_bytes(fetch_input(at)); }

vec4 read_input(const ivec4 elements) { return fetch_input(elements >> kInputShift); }
vec4 combine(const vec4 a, const vec4 b) { return a + b; }  // hook
// Hook: applies the bias and the layer's expression to a quad of results, and writes it.
void finish(const vec4 result, const Place place) {}
