#include "runtime/primitives/double_math.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/trigonometry.hpp"

namespace samebit::double_math {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The sum of two doubles, which has about 106 bits.
struct Pair {
  double high = 0;
  double low = 0;
};

constexpr Pair kLn2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr Pair kHalfPi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54};
constexpr Pair kThird = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
constexpr double kTwoOverSqrtPiMinusOne = 0.12837916709551257390;

Pair exact_sum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

Pair operator+(Pair a, Pair b) {
  const Pair sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

Pair operator*(Pair a, Pair b) {
  const double product = a.high * b.high;
  return exact_sum(product, std::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

/// The coefficients of a Taylor series, from the highest. Each is one exactly rounded division.
template <size_t kTerms, class Denominator>
constexpr std::array<double, kTerms> reciprocals(Denominator denominator) {
  std::array<double, kTerms> coefficients{};
  for (size_t k = 0; k < kTerms; ++k) coefficients[kTerms - 1 - k] = 1.0 / denominator(static_cast<int>(k));
  return coefficients;
}

constexpr double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

constexpr auto kExpSeries = reciprocals<13>([](int k) { return factorial(k + 2); });
constexpr auto kSinSeries = reciprocals<8>([](int k) { return factorial(2 * k + 3); });
constexpr auto kCosSeries = reciprocals<8>([](int k) { return factorial(2 * k + 4); });
constexpr auto kAtanSeries = reciprocals<21>([](int k) { return 2 * k + 3; });
constexpr auto kAtanhSeries = reciprocals<11>([](int k) { return 2 * k + 5; });
constexpr auto kErfSeries = reciprocals<18>([](int k) { return factorial(k + 1) * (2 * k + 3); });

template <size_t kTerms>
double series(const std::array<double, kTerms>& coefficients, double x) {
  double sum = 0;
  for (const double coefficient : coefficients) sum = sum * x + coefficient;
  return sum;
}

/// e^x = 2^exponent * (1 + fraction).
struct Exponential {
  int exponent;
  double fraction;
};

Exponential exponential(Pair x) {
  const double n = std::rint(x.high / kLn2.high);
  const double r = std::fma(-n, kLn2.high, x.high) + (x.low - n * kLn2.low);
  return {static_cast<int>(n), r + r * r * series(kExpSeries, r)};
}

double exp_of(Pair x) {
  if (std::isnan(x.high)) return kNan;
  if (std::fabs(x.high) > 750) return x.high > 0 ? kInfinity : 0;
  const Exponential e = exponential(x);
  return std::ldexp(1 + e.fraction, e.exponent);
}

/// For finite x > 0, to about 64 bits, which is what pow needs: log m = 2 atanh((m - 1) / (m + 1)).
Pair log_of(double x) {
  int exponent = 0;
  double m = std::frexp(x, &exponent);
  if (m < 0.70710678118654752) {
    m *= 2;
    --exponent;
  }
  const Pair divisor = exact_sum(m, 1);
  const double quotient = (m - 1) / divisor.high;
  const Pair s = {quotient,
                  (std::fma(-quotient, divisor.high, m - 1) - quotient * divisor.low) / divisor.high};
  const Pair z = s * s;
  const Pair atanh = s + s * z * (kThird + Pair{z.high * series(kAtanhSeries, z.high)});
  return kLn2 * Pair{static_cast<double>(exponent)} + Pair{2 * atanh.high, 2 * atanh.low};
}

/// quadrant * pi / 2 + rest, with |rest| <= pi / 4.
struct Angle {
  uint32_t quadrant;
  Pair rest;
};

/// For finite x >= 0. Works out x * 2 / pi modulo 4 in 192-bit fixed point, so it is as good at 1e300 as
/// at 1.
Angle reduce_angle(double x) {
  if (x <= kHalfPi.high / 2) return {0, {x}};
  int exponent = 0;
  const auto significand = static_cast<uint64_t>(std::frexp(x, &exponent) * 0x1p53);
  constexpr int kLimbs = 6;
  std::array<uint32_t, kLimbs> product{};
  for (int half = 0; half < 2; ++half) {
    const uint64_t factor = static_cast<uint32_t>(significand >> (32 * half));
    uint64_t carry = 0;
    for (int limb = 0; limb + half < kLimbs; ++limb) {
      carry += factor * math::two_over_pi(exponent - 53 + 190 - 32 * limb) + product[limb + half];
      product[limb + half] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
  }
  const uint32_t quadrant = (product.back() + (1U << 29)) >> 30;
  double unit = 0x1p-30;
  Pair fraction = {static_cast<int32_t>(product.back() - (quadrant << 30)) * unit};
  for (int limb = kLimbs - 2; limb >= 0; --limb) {
    unit *= 0x1p-32;
    fraction = fraction + Pair{product[limb] * unit};
  }
  return {quadrant, fraction * kHalfPi};
}

/// The sine of the angle that lies `quarter_turns` further on.
double sine(const Angle& angle, uint32_t quarter_turns) {
  const uint32_t quadrant = angle.quadrant + quarter_turns;
  const auto [r, low] = angle.rest;
  const double z = r * r;
  const double y =
      (quadrant & 1) != 0
          ? (Pair{1} + angle.rest * Pair{-r / 2, -low / 2} + Pair{z * z * series(kCosSeries, -z)}).high
          : r + (low * (1 - z / 2) - r * z * series(kSinSeries, -z));
  return (quadrant & 2) != 0 ? -y : y;
}

/// For |x| <= tan(pi / 8).
double small_atan(double x) { return x - x * (x * x) * series(kAtanSeries, -(x * x)); }

}  // namespace

double exp(double x) { return exp_of({x}); }

double expm1(double x) {
  if (x == 0) return x;
  if (!(std::fabs(x) < 40)) return exp(x) - 1;
  const Exponential e = exponential({x});
  const double scale = std::ldexp(1.0, e.exponent);
  return e.fraction * scale + (scale - 1);
}

double log(double x) {
  if (x == 0) return -kInfinity;
  if (!(x > 0)) return kNan;
  return x == kInfinity ? x : log_of(x).high;
}

double log1p(double x) {
  if (x == 0) return x;
  if (!(x > -1 && x < 0x1p100)) return log(1 + x);
  const Pair sum = exact_sum(1, x);
  return (log_of(sum.high) + Pair{sum.low / sum.high}).high;
}

double pow(double x, double y) {
  if (y == 2) return x * x;
  if (y == 0 || x == 1) return 1;
  if (std::isnan(x) || std::isnan(y)) return kNan;
  const bool whole = std::floor(y) == y;
  if (x < 0 && std::isfinite(x) && !whole) return kNan;
  const double sign = std::signbit(x) && whole && std::floor(y / 2) != y / 2 ? -1 : 1;
  const double base = std::fabs(x);
  if (base == 1) return sign;
  // From 2^64 on, even the neighbours of 1 overflow or vanish.
  if (base == 0 || base == kInfinity || std::fabs(y) > 0x1p64) {
    return sign * ((base > 1) == (y > 0) ? kInfinity : 0);
  }
  return sign * exp_of(log_of(base) * Pair{y});
}

double tanh(double x) {
  const double m = expm1(2 * std::min(std::fabs(x), 20.0));
  return std::copysign(m / (m + 2), x);
}

double erf(double x) {
  const double a = std::fabs(x);
  if (!(a < 6)) return std::isnan(x) ? kNan : std::copysign(1.0, x);
  if (a < 1) {
    const double tail = a * a * series(kErfSeries, -(a * a));
    return std::fma(x, kTwoOverSqrtPiMinusOne - (1 + kTwoOverSqrtPiMinusOne) * tail, x);
  }
  // Laplace's continued fraction for erfc, which converges faster the larger the argument.
  double fraction = a;
  for (int k = 12 + static_cast<int>(220 / (a * a)); k > 0; --k) fraction = a + 0.5 * k / fraction;
  const double erfc = exp_of(Pair{a} * Pair{-a}) * (1 + kTwoOverSqrtPiMinusOne) / (2 * fraction);
  return std::copysign(1 - erfc, x);
}

double sigmoid(double x) {
  const double e = exp(-std::fabs(x));
  return (x < 0 ? e : 1) / (e + 1);
}

double sin(double x) {
  if (!std::isfinite(x)) return kNan;
  return sine(reduce_angle(std::fabs(x)), std::signbit(x) ? 2 : 0);
}

double cos(double x) { return std::isfinite(x) ? sine(reduce_angle(std::fabs(x)), 1) : kNan; }

double tan(double x) {
  if (!std::isfinite(x)) return kNan;
  const Angle angle = reduce_angle(std::fabs(x));
  return sine(angle, std::signbit(x) ? 2 : 0) / sine(angle, 1);
}

double asin(double x) { return atan(x / std::sqrt(std::fma(-x, x, 1))); }

double acos(double x) { return 2 * atan(std::sqrt((1 - x) / (1 + x))); }

double atan(double x) {
  const double a = std::fabs(x);
  if (a <= 0.41421356237309505) return std::copysign(small_atan(a), x);
  if (a <= 2.4142135623730950) {
    return std::copysign(kHalfPi.high / 2 + (small_atan((a - 1) / (a + 1)) + kHalfPi.low / 2), x);
  }
  return std::copysign(kHalfPi.high + (kHalfPi.low - small_atan(1 / a)), x);
}

}  // namespace samebit::double_math
