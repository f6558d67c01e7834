#pragma once

#include <string>

#include "gpu/pipelines.hpp"

namespace samebit::gpu {

struct Findings {
  Exactness exactness = Exactness::kExact;
  std::string notice;     ///< Completes a sentence that begins with the device's id.
  Arithmetic arithmetic;  ///< For exact numerics.
  bool runs_float16 = false;
};

/// Runs the device's arithmetic on hard cases, and compares each result with the CPU's.
Findings probe(const Device& device, Pipelines& pipelines);

}  // namespace samebit::gpu
