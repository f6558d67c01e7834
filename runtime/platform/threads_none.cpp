// The calling thread does all the work, unless the host has a thread pool.

#include "runtime/platform/threads.hpp"

namespace samebit {

int pool_cores() { return 1; }

void run_in_parallel(int /*wanted*/, const std::function<void(int)>& work) { work(0); }

}  // namespace samebit
