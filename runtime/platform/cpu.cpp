#include "runtime/platform/cpu.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace samebit {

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

#if defined(__aarch64__) && defined(__APPLE__)
namespace {

bool has_feature(const char* name) {
  int is_present = 0;
  size_t bytes = sizeof is_present;
  return sysctlbyname(name, &is_present, &bytes, nullptr, 0) == 0 && is_present != 0;
}

}  // namespace

bool cpu_has_neon_half() { return has_feature("hw.optional.arm.FEAT_FP16"); }
bool cpu_has_neon_dotprod() { return has_feature("hw.optional.arm.FEAT_DotProd"); }
bool cpu_has_neon_i8mm() { return has_feature("hw.optional.arm.FEAT_I8MM"); }
#elif defined(__aarch64__)
bool cpu_has_neon_half() {
  constexpr unsigned long kScalarAndVector = HWCAP_FPHP | HWCAP_ASIMDHP;
  return (getauxval(AT_HWCAP) & kScalarAndVector) == kScalarAndVector;
}

bool cpu_has_neon_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool cpu_has_neon_i8mm() {
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which the headers of glibc 2.28 lack.
  return (getauxval(AT_HWCAP2) & kI8mm) != 0;
}
#else
bool cpu_has_neon_half() { return false; }
bool cpu_has_neon_dotprod() { return false; }
bool cpu_has_neon_i8mm() { return false; }
#endif

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace samebit
