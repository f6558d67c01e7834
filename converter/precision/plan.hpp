#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/graph/graph.hpp"

namespace samebit {

/// The terms in a block of fp16-math. docs/precision.md has the measurements behind it.
inline constexpr uint16_t kDefaultHalfBlock = 32;

struct PrecisionRule {
  /// A glob (`*`, `?`, and `\` to escape) over node names, or over tensor names if it matches no node.
  /// After `op:` it is over operator types, and after `tensor:` over tensor names alone.
  std::string pattern;
  Precision precision = Precision::kFp32;
};

/// The precisions that the user asks for, by the ONNX model's own names.
struct PrecisionPlan {
  Precision fallback = Precision::kFp32;
  std::vector<PrecisionRule> rules;  ///< The last that matches a node wins.
  uint16_t block = kDefaultHalfBlock;
};

/// The pattern that matches this name alone.
std::string escape_pattern(const std::string& name);

}  // namespace samebit
