#include "gpu/system.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/failure.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit::gpu {

void* open_loader() {
  void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
  if (!entry) {
    fail(ErrorCode::kDevice, "Vulkan is not installed (", dlerror(),
         "); install its loader (libvulkan1 on Debian) and the GPU's driver");
  }
  return entry;
}

bool is_forked() {
  return getpid() != made_once([] { return getpid(); });
}

void refuse_if_forked() {
  if (!is_forked()) return;
  fail(ErrorCode::kDevice,
       "Vulkan was opened before this process was forked, and does not survive that; "
       "open it only after the fork");
}

size_t size_of_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::kIo, path, ": this is a folder, a pipe or a device; name a file");
  return static_cast<size_t>(status.st_size);
}

}  // namespace samebit::gpu
