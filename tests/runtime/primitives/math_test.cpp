#include "kernels/math.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "kernels/simd/scalar.hpp"
#include "tests/runtime/primitives/layers.hpp"

namespace samebit::test {
namespace {

using enum Opcode;
using Wide = long double;

/// Below this, sigmoid and softmax_exp give 0 in float32.
constexpr float kNegligible = -69.3125F;

struct Function {
  Opcode opcode;
  Wide (*exact)(Wide);
  double float_bound, double_bound = 0;  ///< In ULP. The latter is 0 if it takes only float32.
};

const std::vector<Function> kFunctions = {
    {kExp, expl, 1.1, 1.1},
    {kExpm1, expm1l, 0.501, 2},
    {kLog, logl, 1.3, 0.51},
    {kLog1p, log1pl, 0.501, 1.1},
    {kTanh, tanhl, 2.6, 3},
    {kErf, erfl, 2.2, 2},
    {kSigmoid, [](Wide x) { return 1 / (1 + expl(-x)); }, 2.6, 3},
    {kSin, sinl, 0.501, 1},
    {kCos, cosl, 0.501, 1},
    {kTan, tanl, 0.501, 3},
    {kAsin, asinl, 0.501, 3},
    {kAcos, acosl, 0.501, 3},
    {kAtan, atanl, 0.501, 2.5},
    {kExpm1F32, expm1l, 2},
    {kLog1pF32, log1pl, 2},
    {kSinF32, sinl, 2},
    {kCosF32, cosl, 2},
    {kAtanF32, atanl, 2},
};

/// SAMEBIT_ULP_SAMPLES raises the number, and prints the table for docs/reference/numerics.md.
const char* const kRequestedSamples = std::getenv("SAMEBIT_ULP_SAMPLES");
const int64_t kSamples = kRequestedSamples ? std::atoll(kRequestedSamples) : 40'000;

/// Zeros, infinities and NaNs must be exact.
template <class T>
double ulp_error(T result, Wide exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact) || std::isnan(result)) return std::isnan(exact) && std::isnan(result) ? 0 : kInf;
  if (std::signbit(result) != std::signbit(exact)) return kInf;
  if (exact == 0 || std::isinf(rounded)) return result == rounded ? 0 : kInf;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1) - (Limits::digits - 1);
  return static_cast<double>(std::ldexp(std::fabs(result - exact), -exponent));
}

template <class T>
std::vector<T> corners() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x = {0, 0.5, 1, 2, 3, Limits::denorm_min(), Limits::min(), Limits::max(), kInf, kNan};
  for (size_t i = 0, count = x.size(); i < count; ++i) x.push_back(-x[i]);
  return x;
}

/// The corners, then in turn a random bit pattern and a magnitude between 2^-8 and 2^10.
template <class T>
std::vector<T> arguments(uint64_t seed) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::mt19937_64 random(seed);
  std::vector<T> x = corners<T>();
  while (std::ssize(x) < kSamples) {
    x.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    int exponent = 0;
    const T fraction = std::frexp(x.back(), &exponent);
    x.push_back(std::ldexp(fraction, static_cast<int>(random() % 18) - 7));
  }
  return x;
}

void check_bound(const char* name, DataType type, double worst, double bound) {
  if (kRequestedSamples) std::printf("%-12s %s %.2f\n", name, name_of(type), worst);
  CHECK_MESSAGE(worst <= bound, text(name, " in ", type));
}

template <class T>
void check_functions() {
  constexpr bool kSingle = sizeof(T) == 4;
  const std::vector<T> x = arguments<T>(1);
  const Tensor input = Tensor::list(x);
  for (const Function& function : kFunctions) {
    if (!kSingle && function.double_bound == 0) continue;
    const Tensor y = run(function.opcode, {input});
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const bool dropped = kSingle && function.opcode == kSigmoid && x[i] < kNegligible;
      worst = std::max(worst, ulp_error(y.as<T>()[i], dropped ? 0 : function.exact(x[i])));
    }
    check_bound(name_of(function.opcode), y.type, worst,
                kSingle ? function.float_bound : function.double_bound);
  }

  std::vector<T> bases = x;
  std::vector<T> exponents = arguments<T>(2);
  for (size_t i = 0; i < exponents.size(); i += 3) exponents[i] = std::rint(exponents[i]);
  for (const T base : corners<T>()) {
    for (const T exponent : corners<T>()) {
      bases.push_back(base);
      exponents.push_back(exponent);
    }
  }
  const auto check_power = [&](Opcode opcode, double bound) {
    const Tensor y = run(opcode, {Tensor::list(bases), Tensor::list(exponents)});
    double worst = 0;
    for (size_t i = 0; i < bases.size(); ++i) {
      // Adding 0 quiets a signalling NaN, which libm treats apart.
      worst = std::max(worst, ulp_error(y.as<T>()[i], powl(bases[i] + -0.0L, exponents[i] + -0.0L)));
    }
    check_bound(name_of(opcode), y.type, worst, bound);
  };
  check_power(kPow, kSingle ? 0.501 : 1.5);
  if (kSingle) check_power(kPowF32, 0.51);
}

TEST_CASE("float32 functions keep their bounds") { check_functions<float>(); }

// Skipped where long double is no wider than double, since libm is then no judge.
TEST_CASE("float64 functions keep their bounds" * doctest::skip(std::numeric_limits<Wide>::digits < 64)) {
  check_functions<double>();
}

TEST_CASE("softmax_exp keeps its bound, and is 0 long before the subnormals") {
  double worst = 0;
  for (const float argument : arguments<float>(3)) {
    const float x = -std::fabs(argument);
    worst = std::max(worst, ulp_error(math::softmax_exp<kernels::Scalar>(x), x < kNegligible ? 0 : expl(x)));
  }
  check_bound("softmax_exp", DataType::kFloat32, worst, 4.5);
  CHECK(math::softmax_exp<kernels::Scalar>(0) == 1);
}

TEST_CASE("saturating functions reach their limits exactly") {
  const Tensor far = floats({-kInf, -100, 100, kInf});
  CHECK(show(run(kTanh, {far})) == show(floats({-1, -1, 1, 1})));
  CHECK(show(run(kErf, {far})) == show(floats({-1, -1, 1, 1})));
  CHECK(show(run(kSigmoid, {far})) == show(floats({0, 0, 1, 1})));
}

TEST_CASE("the double that is nearest to a multiple of pi / 2 keeps its digits") {
  const Tensor y = run(kCos, {Tensor::scalar(std::ldexp(6381956970095103.0, 797))});
  CHECK(*y.as<double>() / -4.687165924254628e-19 == doctest::Approx(1).epsilon(1e-15));
}

}  // namespace
}  // namespace samebit::test
