// For a system that does not let a program choose its cores. They count as equal, and it places the threads.

#include "runtime/platform/cores.hpp"
#include "runtime/platform/threads.hpp"

namespace samebit {

std::vector<Core> allowed_cores() {
  // A guess that is too large costs little, and the machines that run these systems have at least about this.
  constexpr size_t kCacheBytes = 512 << 10;
  std::vector<Core> cores(pool_cores());
  for (int id = 0; id < std::ssize(cores); ++id) cores[id] = {id, 1, kCacheBytes};
  return cores;
}

OnCores::OnCores(std::span<const int> /*ids*/) {}
OnCores::~OnCores() = default;

}  // namespace samebit
