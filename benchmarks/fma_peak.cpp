// Prints the GFLOP/s of one core that does nothing but fused multiply-adds. Usage: fma_peak [avx2]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>

namespace {

/// Enough to cover the latency of every unit, and few enough for AVX2's sixteen registers.
#if defined(__x86_64__)
constexpr int kChains = 12;
#else
constexpr int kChains = 24;
#endif
constexpr int kSteps = 500'000;
constexpr int kAttempts = 100;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

volatile float opaque = 0.5F;

/// Returns the number of operations that it did.
template <class Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  const Vector half = Vector{} + opaque;
  Vector sums[kChains];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * half + half;
  }
  Vector total{};
#pragma GCC unroll 24
  for (const Vector& sum : sums) total += sum;
  for (int lane = 0; lane < kLanes; ++lane) opaque = total[lane];
  return 2.0 * kLanes * kChains * kSteps;
}

double narrow() { return multiply_and_add<Floats4>(); }
#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] double avx2() { return multiply_and_add<Floats8>(); }
[[gnu::target("avx512f")]] double avx512() { return multiply_and_add<Floats16>(); }
#endif

}  // namespace

int main([[maybe_unused]] int count, [[maybe_unused]] char** arguments) {
  auto* burn = narrow;
#if defined(__x86_64__)
  const bool only_avx2 = count > 1 && std::string_view(arguments[1]) == "avx2";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) burn = avx2;
  if (__builtin_cpu_supports("avx512f") && !only_avx2) burn = avx512;
#endif
  double best = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    opaque = 0.5F;
    const auto start = std::chrono::steady_clock::now();
    const double operations = burn();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / time.count());
  }
  std::printf("%.1f\n", best);
}
