#pragma once

#include <cstdint>

namespace samebit {

/// Puts this thread in IEEE's default mode (round to nearest even, subnormals kept, no traps) for a scope,
/// then restores the caller's. Every entry to the runtime or the converter that computes holds one.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace samebit
