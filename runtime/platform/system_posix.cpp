#include "runtime/platform/system.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "runtime/base/failure.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit {

void* load_symbol(const char* library, const char* name, std::string& cause) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle ? dlsym(handle, name) : nullptr;
  if (!symbol) cause = dlerror();
  return symbol;
}

bool is_forked() {
  return getpid() != made_once([] { return getpid(); });
}

size_t size_of_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::kIo, path, ": this is a folder, a pipe or a device; name a file");
  return static_cast<size_t>(status.st_size);
}

std::string cache_folder(const char* name) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  std::string path = cache && *cache ? cache : home && *home ? text(home, "/.cache") : "";
  if (path.empty()) return path;
  // If one cannot be made, writing to it will say why.
  for (const std::string& part : {text(""), text("/samebit"), text("/", name)})
    mkdir((path += part).c_str(), 0700);
  return path;
}

std::string read_setting(const std::string& path) {
  std::string content(4096, '\0');
  FILE* file = std::fopen(path.c_str(), "re");
  if (!file) return {};
  content.resize(std::fread(content.data(), 1, content.size(), file));
  (void)std::fclose(file);
  return content;
}

}  // namespace samebit
