#pragma once

#include <cstddef>
#include <string>

/// The back end's calls to the operating system.
namespace samebit::gpu {

/// Opens the Vulkan loader, for good, and returns its vkGetInstanceProcAddr. Fails with kDevice.
void* open_loader();

/// Whether this process is a fork of the one that first asked. A driver's threads and memory do not survive
/// fork(), so any call to it might then wait for ever.
bool is_forked();
void refuse_if_forked();

/// 0 where there is no such file. Fails on a folder, a pipe or a device.
size_t size_of_file(const std::string& path);

}  // namespace samebit::gpu
