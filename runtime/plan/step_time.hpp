#pragma once

#include <chrono>
#include <string>

namespace samebit {

/// Since some fixed moment.
inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The time that one step of a plan took.
struct StepTime {
  int layer = -1;      ///< An index into Graph::layers, if it belongs to one. A layer may take several steps.
  std::string kernel;  ///< Such as "depthwise", "copy" or "reference".
  double seconds = 0;
  bool chained = false;  ///< Ran band by band with the step before.
  bool on_gpu = false;
};

}  // namespace samebit
