#pragma once

#include "runtime/platform/system.hpp"

namespace samebit::gpu {

/// Opens the Vulkan loader, for good, and returns its vkGetInstanceProcAddr. Fails with kDevice.
void* open_loader();

/// A driver's threads and memory do not survive fork(), so any call to it might then wait for ever.
void refuse_if_forked();

}  // namespace samebit::gpu
