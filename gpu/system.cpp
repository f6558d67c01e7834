#include "gpu/system.hpp"

#include "runtime/base/failure.hpp"

namespace samebit::gpu {

void* open_loader() {
  std::string cause;
  void* entry = load_symbol("libvulkan.so.1", "vkGetInstanceProcAddr", cause);
  if (!entry) {
    fail(ErrorCode::kDevice, "Vulkan is not installed (", cause,
         "); install its loader (libvulkan1 on Debian) and the GPU's driver");
  }
  return entry;
}

void refuse_if_forked() {
  if (!is_forked()) return;
  fail(ErrorCode::kDevice,
       "Vulkan was opened before this process was forked, and does not survive that; "
       "open it only after the fork");
}

}  // namespace samebit::gpu
