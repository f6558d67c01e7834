#pragma once

#include "runtime/primitives/evaluate.hpp"

namespace samebit {

/// A new tensor of another type, by the rules of the runtime's own cast.
inline Tensor cast(const Tensor& tensor, DataType type) {
  Tensor result = Tensor::zeros(type, tensor.shape);
  run_expression({{Opcode::kInput, tensor.type}, {Opcode::kCast, type}}, {&tensor, 1}, result);
  return result;
}

}  // namespace samebit
