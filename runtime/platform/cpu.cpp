#include "runtime/platform/cpu.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "runtime/platform/system.hpp"
#include "runtime/platform/threads.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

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

#if defined(__x86_64__)
// The built-in also checks that the operating system saves the wide registers. Every CPU with AVX2 has F16C.
bool cpu_has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

// Clang 14's built-in does not know this one.
bool cpu_has_avx_vnni() {
  unsigned features = 0, unused = 0;
  return cpu_has_avx2() && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
         (features & bit_AVXVNNI) != 0;
}

bool cpu_has_avx512() {
  return cpu_has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

bool cpu_has_avx512_vnni() { return cpu_has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#else
bool cpu_has_avx2() { return false; }
bool cpu_has_avx_vnni() { return false; }
bool cpu_has_avx512() { return false; }
bool cpu_has_avx512_vnni() { return false; }
#endif

#if defined(__aarch64__)
bool cpu_has_neon_half() {
  constexpr unsigned long kScalarAndVector = HWCAP_FPHP | HWCAP_ASIMDHP;
  return (getauxval(AT_HWCAP) & kScalarAndVector) == kScalarAndVector;
}

bool cpu_has_neon_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool cpu_has_neon_i8mm() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
#else
bool cpu_has_neon_half() { return false; }
bool cpu_has_neon_dotprod() { return false; }
bool cpu_has_neon_i8mm() { return false; }
#endif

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

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace samebit
