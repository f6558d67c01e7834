// The references need these to be exact, and MinGW's are not: its fma is not fused, and its sqrt rounds
// twice. The linker takes these in their place. tests/ports/exact_math.cpp holds them and the rest to
// Linux's bits.

#include <emmintrin.h>

#include <cmath>

#include "runtime/platform/soft_fma.hpp"

namespace samebit {
namespace {

[[gnu::target("fma")]] float hardware_fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
[[gnu::target("fma")]] double hardware_fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

}  // namespace
}  // namespace samebit

extern "C" float fmaf(float a, float b, float c) {
  return __builtin_cpu_supports("fma") ? samebit::hardware_fma(a, b, c) : samebit::soft_fma<double>(a, b, c);
}

extern "C" double fma(double a, double b, double c) {
  return __builtin_cpu_supports("fma") ? samebit::hardware_fma(a, b, c)
                                       : samebit::soft_fma<__float128>(a, b, c);
}

extern "C" double sqrt(double x) { return _mm_cvtsd_f64(_mm_sqrt_pd(_mm_set1_pd(x))); }
