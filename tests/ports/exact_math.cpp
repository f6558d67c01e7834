// Prints a digest of each function of the C library that output bits depend on, over hard arguments. IEEE 754
// defines them all exactly, so every system must print the same. It is compiled without built-ins, so that it
// calls what the runtime would where the compiler has no instruction.

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <limits>
#include <random>
#include <vector>

#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/soft_fma.hpp"
#include "samebit/digest.hpp"

namespace samebit {
namespace {

constexpr int kTrials = 200'000;

/// Of every size, and often with few digits, so that sums cancel and fall on ties.
template <class T>
T hard_number(std::mt19937_64& random) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int kFractionBits = Limits::digits - 1;
  constexpr T kSpecial[] = {0,
                            0.5,
                            1.5,
                            2.5,
                            Limits::denorm_min(),
                            Limits::min(),
                            1,
                            Limits::max(),
                            Limits::infinity(),
                            Limits::quiet_NaN()};
  const T sign = random() % 2 == 0 ? 1 : -1;
  const uint64_t kind = random() % 8;
  if (kind == 0) return sign * kSpecial[random() % std::size(kSpecial)];
  Bits fraction = random() % 2 == 0 ? random() : 0;
  for (int i = 0; i < 2; ++i) fraction += Bits{1} << random() % kFractionBits;
  if (random() % 4 == 0) fraction = ~fraction;
  const int bias = Limits::max_exponent - 1;
  const Bits exponent =
      kind < 3 ? random() % (2 * bias + 1) : bias - Limits::digits + random() % (2 * Limits::digits + 2);
  return sign * std::bit_cast<T>(exponent << kFractionBits | (fraction & ((Bits{1} << kFractionBits) - 1)));
}

template <class T, class Function>
void print_digest(const char* name, const Function& function) {
  std::mt19937_64 random;
  std::vector<T> results(kTrials);
  for (T& result : results) {
    const T a = hard_number<T>(random), b = hard_number<T>(random), c = hard_number<T>(random);
    result = function(a, b, random() % 8 == 0 ? -a * b : c);
    if (std::isnan(result)) result = std::numeric_limits<T>::quiet_NaN();  // As the runtime does.
  }
  const int64_t bytes = kTrials * sizeof(T);
  const TensorView view{DataType::kUint8, {&bytes, 1}, results.data()};
  std::printf("%s%s %s\n", name, sizeof(T) == 4 ? "f" : "", digest_of({&view, 1}).c_str());
}

// The float form is named outright, since std's overloads are built-ins.
#define SAMEBIT_BOTH(name, ...)                                                                    \
  print_digest<float>(#name, [](float a, [[maybe_unused]] float b, [[maybe_unused]] float c) {     \
    return static_cast<float>(::name##f(__VA_ARGS__));                                             \
  });                                                                                              \
  print_digest<double>(#name, [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { \
    return static_cast<double>(::name(__VA_ARGS__));                                               \
  })

/// One that overflows or underflows as often as not.
int exponent_from(double x) {
  return static_cast<int>(std::bit_cast<uint64_t>(x) >> 40 & 0xFFF) % 2400 - 1200;
}

/// Of those that fit in 64 bits.
template <class T>
T modest(T x) {
  return std::abs(x) < 0x1p62 ? x : 0;
}

int unused_exponent = 0;

void print_digests() {
  SAMEBIT_BOTH(fma, a, b, c);
  SAMEBIT_BOTH(sqrt, a);
  SAMEBIT_BOTH(fmod, a, b);
  SAMEBIT_BOTH(rint, a);
  SAMEBIT_BOTH(nearbyint, a);
  SAMEBIT_BOTH(round, a);
  SAMEBIT_BOTH(floor, a);
  SAMEBIT_BOTH(ceil, a);
  SAMEBIT_BOTH(trunc, a);
  SAMEBIT_BOTH(llrint, modest(a));
  SAMEBIT_BOTH(llround, modest(a));
  SAMEBIT_BOTH(ldexp, a, exponent_from(b));
  SAMEBIT_BOTH(frexp, a, &unused_exponent);
  print_digest<float>("soft_fma", soft_fma<double, float>);
#if defined(__x86_64__)
  print_digest<double>("soft_fma", soft_fma<__float128, double>);
#endif
}

}  // namespace
}  // namespace samebit

int main() {
  std::fesetround(FE_UPWARD);  // A host's mode must not matter.
  const samebit::DefaultFloatMode mode;
  samebit::print_digests();
}
