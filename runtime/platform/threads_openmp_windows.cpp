// Windows has no fork, and no limit on threads but memory, so none of Linux's precautions is needed.

#include "runtime/platform/threads.hpp"

#include <omp.h>

#include <algorithm>

#include "runtime/platform/made_once.hpp"
#include "runtime/platform/win32.hpp"

namespace samebit {

int pool_cores() { return std::max(1, omp_get_num_procs()); }

void run_in_parallel(int wanted, const std::function<void(int)>& work) {
  // FreeLibrary would otherwise unload OpenMP's runtime, under threads that still wait in it.
  made_once([] {
    HMODULE self = nullptr;
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                              reinterpret_cast<const wchar_t*>(&pool_cores), &self);
  });
#pragma omp parallel num_threads(wanted)
  work(omp_get_thread_num());
}

}  // namespace samebit
