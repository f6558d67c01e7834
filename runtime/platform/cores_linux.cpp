#include "runtime/platform/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/base/failure.hpp"
#include "runtime/platform/made_once.hpp"
#include "runtime/platform/system.hpp"

namespace samebit {
namespace {

long number_in(const std::string& path) { return std::strtol(read_setting(path).c_str(), nullptr, 10); }

}  // namespace

std::vector<Core> read_cores(const std::string& folder, int count) {
  std::vector<Core> cores;
  for (int id = 0; id < count; ++id) {
    const std::string own = text(folder, "/cpu", id);
    // Arm's device trees give a capacity. Elsewhere the clock is the best sign of one.
    long capacity = number_in(own + "/cpu_capacity");
    if (capacity <= 0) capacity = std::max(number_in(own + "/cpufreq/cpuinfo_max_freq"), 1L);
    // A cache above this limit is shared by a cluster of cores.
    const long kilobytes = std::min(number_in(own + "/cache/index2/size"), 2048L);
    cores.push_back(
        {id, capacity, kilobytes > 0 ? static_cast<size_t>(std::max(kilobytes, 128L)) << 10 : kModestCache});
  }
  return cores;
}

std::vector<Core> allowed_cores() {
  std::vector<Core> cores = made_once([] {
    return read_cores("/sys/devices/system/cpu",
                      static_cast<int>(std::min<long>(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE)));
  });
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    std::erase_if(cores, [&](const Core& core) { return !CPU_ISSET(core.id, &allowed); });
  return cores;
}

OnCores::OnCores(std::span<const int> ids) {
  static_assert(sizeof before_ >= sizeof(cpu_set_t));
  if (ids.empty() || sched_getaffinity(0, sizeof before_, reinterpret_cast<cpu_set_t*>(before_)) != 0) return;
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (const int id : ids) CPU_SET(id, &chosen);
  has_moved_ = sched_setaffinity(0, sizeof chosen, &chosen) == 0;
}

OnCores::~OnCores() {
  if (has_moved_) sched_setaffinity(0, sizeof before_, reinterpret_cast<cpu_set_t*>(before_));
}

}  // namespace samebit
