#pragma once

#include "runtime/platform/float_mode.hpp"
#include "runtime/vision/checks.hpp"
#include "runtime/vision/stack.hpp"

namespace samebit {
namespace frames {

/// All that a decoder keeps from call to call.
struct Workspace {
  const kernels::FrameKernels* steps;
  Buffer map, keypoints, widened, also_widened, across, down, winners, scratch;
};

}  // namespace frames

struct Decoder::State : frames::Workspace {};

}  // namespace samebit
