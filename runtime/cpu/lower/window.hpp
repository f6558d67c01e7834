#pragma once

#include "runtime/cpu/lowering.hpp"
#include "runtime/plan/window.hpp"
#include "runtime/primitives/int8.hpp"

/// What the CPU's lowerings of sliding windows share.
namespace samebit::cpu {

inline bool is_float_image(const Fact& fact) {
  return fact.type == DataType::kFloat32 && (fact.shape.rank() == 3 || fact.shape.rank() == 4);
}

inline bool is_byte_image(const Fact& fact) {
  return is_byte(fact.type) && (fact.shape.rank() == 3 || fact.shape.rank() == 4);
}

/// How many outputs read each input, at most.
inline int64_t overlap(const kernels::Axis& axis) { return divide_up(axis.taps, axis.stride); }

inline void set_reach(Step& step, const kernels::Axis& y) {
  const int64_t span = (y.taps - 1) * y.dilation + 1;
  step.has_halo = span > y.stride || y.pad != 0 || y.input != y.output * y.stride;
  if (!step.has_halo && y.stride == 1) return;
  step.reach = [=](Range rows) {
    return Range{rows.begin * y.stride - y.pad, (rows.end - 1) * y.stride - y.pad + span};
  };
}

}  // namespace samebit::cpu
