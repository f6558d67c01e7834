#pragma once

#include <functional>

namespace samebit {

/// Calls `work` with each thread's number in an OpenMP region, on the calling thread as number 0. The region
/// has fewer threads than wanted where OpenMP allows no more, or the process is short of threads or of
/// address space. `work` must not throw. A child of fork() may call this too.
void run_in_parallel(int wanted, const std::function<void(int)>& work);

}  // namespace samebit
