#include "runtime/platform/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "runtime/base/failure.hpp"
#include "runtime/platform/made_once.hpp"
#include "runtime/platform/system.hpp"

namespace samebit {
namespace {

constexpr size_t kModestCache = 256 << 10;

long number_in(const std::string& path) { return std::strtol(read_setting(path).c_str(), nullptr, 10); }

/// The time of a parallel loop on some cores, fastest first. Work stealing shares it out by their speeds, but
/// the slowest may hold up its end by a part of one task. A loop has about two tasks for each thread.
double loop_time(std::span<const Core> cores) {
  double total = 0;
  for (const Core& core : cores) total += static_cast<double>(core.capacity);
  const double lag =
      1 / static_cast<double>(cores.back().capacity) - 1 / static_cast<double>(cores[0].capacity);
  return 1 / total + lag / static_cast<double>(2 * cores.size());
}

void keep_worthwhile(std::vector<Core>& cores, int threads) {
  size_t best = cores.size();
  for (size_t count = best - 1; count >= static_cast<size_t>(std::max(threads, 1)); --count) {
    const std::span all(cores);
    const bool ends_cluster = cores[count - 1].capacity > cores[count].capacity;
    if (ends_cluster && loop_time(all.first(count)) < loop_time(all.first(best))) best = count;
  }
  // A few threads do best on the fastest cores that can hold them.
  while (threads > 0 &&
         cores[best - 1].capacity * 4 < cores[std::min<size_t>(threads, best) - 1].capacity * 3)
    --best;
  cores.resize(best);
}

void keep_listed(std::vector<Core>& cores, std::string_view list) {
  std::vector<Core> listed;
  const char* end = list.data() + list.size();
  for (const char* at = list.data();; ++at) {
    int first = -1, last = -1;
    at = std::from_chars(at, end, first).ptr;
    if (at != end && *at == '-') {
      at = std::from_chars(at + 1, end, last).ptr;
    } else {
      last = first;
    }
    if (first < 0 || last < first || (at != end && *at != ',')) {
      fail(ErrorCode::kInvalidArgument, "\"", list,
           "\" is not a choice of cores (auto, all, big, little, or a list such as 0,4-7)");
    }
    for (int id = first; id <= last; ++id) {
      const auto core = std::ranges::find(cores, id, &Core::id);
      if (core == cores.end())
        fail(ErrorCode::kInvalidArgument, "there is no core ", id, " that this process may use");
      if (std::ranges::count(listed, id, &Core::id) == 0) listed.push_back(*core);
    }
    if (at == end) break;
  }
  cores = std::move(listed);
}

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

CoreChoice choose_cores(std::vector<Core> cores, std::string_view wanted, int threads) {
  if (cores.empty()) cores.push_back({0, 1, kModestCache});
  const size_t all = cores.size();
  for (auto core = cores.begin(); core != cores.end(); ++core) {  // A sort in the least code.
    std::rotate(
        std::find_if(cores.begin(), core, [&](const Core& other) { return other.capacity < core->capacity; }),
        core, core + 1);
  }
  // Cores of one kind may differ a little in their clocks.
  const auto is_little = [least = cores.back().capacity](const Core& core) {
    return core.capacity * 7 <= least * 8;
  };
  if (wanted == "auto") {
    keep_worthwhile(cores, threads);
  } else if (wanted == "big" || wanted == "little") {
    if (!is_little(cores[0]))
      std::erase_if(cores, [&](const Core& core) { return is_little(core) == (wanted == "big"); });
  } else if (wanted != "all") {
    keep_listed(cores, wanted);
  }
  CoreChoice choice{{}, SIZE_MAX};
  for (const Core& core : cores) {
    if (cores.size() < all) choice.ids.push_back(core.id);
    choice.level2_bytes = std::min(choice.level2_bytes, core.level2_bytes);
  }
  return choice;
}

OnCores::OnCores(std::span<const int> ids) {
  static_assert(sizeof before_ == sizeof(cpu_set_t));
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
