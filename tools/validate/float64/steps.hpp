#pragma once

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {

using Attributes = std::vector<onnx::Attribute>;

/// Evaluates other operators with a call's rounding, for an operator that is defined in terms of them.
class Steps {
 public:
  explicit Steps(const Call& call) : call_(call) {}

  /// The first output. An input that is an `Array()` is left out.
  Array operator()(const std::string& type, const Arrays& inputs, const Attributes& attributes = {}) const;
  /// A number in the type of the call's first input.
  Array number(double value) const;
  /// The call's optional input, or an `Array()`.
  Array optional(size_t index) const { return call_.optional(index) ? call_[index] : Array(); }

 private:
  const Call& call_;
};

/// The indices [first, first + count) along an axis.
Array part_of(const Array& x, int axis, int64_t first, int64_t count);

}  // namespace samebit::float64
