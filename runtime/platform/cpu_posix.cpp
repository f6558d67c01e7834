#include "runtime/platform/cpu.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "runtime/platform/system.hpp"
#include "runtime/platform/threads.hpp"

namespace samebit {
namespace {

/// From "QUOTA PERIOD". No limit is spelled "max" or -1.
int limit_cores(int cores, const std::string& quota_and_period) {
  char* rest = nullptr;
  const long long quota = std::strtoll(quota_and_period.c_str(), &rest, 10);
  const long long period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return cores;
  return static_cast<int>(std::clamp<long long>((quota + period / 2) / period, 1, cores));
}

}  // namespace

int usable_cores() {
  int cores = pool_cores();
  cores = limit_cores(cores, read_setting("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") +
                                 read_setting("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  // In cgroup v2, the limit of every ancestor applies.
  const std::string groups = "\n" + read_setting("/proc/self/cgroup");
  const size_t line = groups.find("\n0::");
  if (line == std::string::npos) return cores;
  std::string path = groups.substr(line + 4, groups.find('\n', line + 4) - line - 4);
  while (true) {
    cores = limit_cores(cores, read_setting("/sys/fs/cgroup" + path + "/cpu.max"));
    const size_t slash = path.rfind('/');
    if (slash == std::string::npos) return cores;
    path.resize(slash);
  }
}

void prefault([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#if defined(MADV_POPULATE_WRITE)
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  // Only a hint: kernels before Linux 5.14 refuse it.
  if (bytes >= 8 * page && std::align(page, page, memory, bytes))
    madvise(memory, bytes / page * page, MADV_POPULATE_WRITE);
#endif
}

}  // namespace samebit
