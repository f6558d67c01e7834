#include "runtime/platform/cores.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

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

}  // namespace samebit
