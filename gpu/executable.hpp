#pragma once

#include "gpu/recording.hpp"

namespace samebit::gpu {

/// Compiles a plan's shaders, and sends its constants to the device. All arguments outlive the result.
std::unique_ptr<Executable> load(Plan plan, const Device& device, Pipelines& pipelines,
                                 const Arithmetic& arithmetic, Workspace& workspace);

}  // namespace samebit::gpu
