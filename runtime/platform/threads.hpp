#pragma once

#include <functional>

/// All that the runtime needs of a thread pool. SAMEBIT_THREADS chooses the threads_*.cpp that provides it.
namespace samebit {

/// The cores that the pool may run on, by the process's affinity.
int pool_cores();

/// Calls `work` with each thread's number, on the calling thread as number 0, and returns when all have. It
/// may use fewer threads than wanted, as where the process is short of threads or of address space. `work`
/// must not throw. A child of fork() may call this too.
void run_in_parallel(int wanted, const std::function<void(int)>& work);

}  // namespace samebit
