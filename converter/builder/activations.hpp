#pragma once

#include "converter/builder/formula.hpp"

/// The activations that are both operators and attributes of FusedConv, in the forms that passes recognise.
namespace samebit::building {

inline Formula relu(const Formula& x) { return clamp(x, 0, kInfinity); }

inline Formula prelu(const Formula& x, const Formula& slope) { return {Opcode::kPrelu, {x, slope}}; }

inline Formula hard_sigmoid(const Formula& x, float alpha, float beta) {
  return clamp(fma(x, alpha, beta), 0, 1);
}

}  // namespace samebit::building
