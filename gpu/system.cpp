#include "gpu/system.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "runtime/graph/failure.hpp"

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
  static const pid_t first = getpid();
  return getpid() != first;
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

void replace_file(const std::string& path, std::span<const std::byte> bytes) {
  char resolved[PATH_MAX];
  const std::string target = realpath(path.c_str(), resolved) ? resolved : path;
  const std::string partial = text(target, ".", getpid(), ".partial");
  std::FILE* file = std::fopen(partial.c_str(), "wbe");
  bool done = file && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  done = file && std::fclose(file) == 0 && done && std::rename(partial.c_str(), target.c_str()) == 0;
  if (done) return;
  const int cause = errno;
  std::remove(partial.c_str());
  fail(ErrorCode::kIo, path, ": cannot be written: ", std::generic_category().message(cause));
}

}  // namespace samebit::gpu
