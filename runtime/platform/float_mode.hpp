#pragma once

#include <cstdint>

namespace samebit {

/// Puts this thread in IEEE's default mode (round to nearest even, subnormals kept, no traps) for a scope,
/// then restores the caller's, with its exception flags. Every entry to the runtime or the converter that
/// computes holds one.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  uint64_t saved_;
  bool outermost_;
};

/// Goes back to the caller's mode for a scope that starts OpenMP threads. They inherit it, and the host's own
/// parallel regions will run on them too.
class CallersFloatMode {
 public:
  CallersFloatMode();
  ~CallersFloatMode();
  CallersFloatMode(const CallersFloatMode&) = delete;
  CallersFloatMode& operator=(const CallersFloatMode&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace samebit
