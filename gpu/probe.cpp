#include "gpu/probe.hpp"

#include <cmath>
#include <limits>

#include "gpu/executable.hpp"
#include "kernels/simd/scalar.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::gpu {
namespace {

using kernels::Scalar;

constexpr int64_t kCases = 16384;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Operands {
  float a, b, c;
};

/// A row of shaders/probe.comp.
struct Check {
  const char* name;
  float (*expected)(Operands);
  bool Arithmetic::*allows = nullptr;  ///< Null where exact numerics cannot do without it.
};

float fma_of(Operands x) { return Scalar::fma(x.a, x.b, x.c); }

constexpr Check kChecks[] = {
    {"addition", [](Operands x) { return x.a + x.c; }},
    {"multiplication", [](Operands x) { return x.a * x.b; }},
    {"multiplication before an addition", [](Operands x) { return x.b * x.c + x.a; }},
    {"addition before a subtraction", [](Operands x) { return (x.a + x.b) - x.b; }},
    {"maximum", [](Operands x) { return Scalar::maximum(x.a, x.c); }},
    {"clamp", [](Operands x) { return Scalar::at_most(Scalar::at_least(x.a, 0), 6); }},
    {"rounding to an integer", [](Operands x) { return Scalar::round(x.a); }},
    {"floor", [](Operands x) { return Scalar::floor(x.a); }},
    {"emulated division", [](Operands x) { return x.a / x.b; }},
    {"emulated square root", [](Operands x) { return Scalar::sqrt(x.a); }},
    {"emulated rounding to fp16", [](Operands x) { return round_to_half(x.a); }},
    {"emulated multiply-add", fma_of},
    {"multiply-add", fma_of, &Arithmetic::fma},
    {"rounding to fp16", [](Operands x) { return round_to_half(x.a); }, &Arithmetic::narrowing},
    {"widening of fp16", [](Operands x) { return round_to_half(x.c); }, &Arithmetic::widening},
};
constexpr Check kHalfChecks[] = {{"fp16 multiply-add",
                                  // A dot product is added to +0.
                                  [](Operands x) { return 0.0F + half_fma(x.a, x.b, x.c); },
                                  &Arithmetic::half_fma}};
constexpr Check kExtensionChecks[] = {{"VK_KHR_shader_fma", fma_of, &Arithmetic::fma_extension}};
constexpr Check kByteChecks[] = {{"dot product of bytes",
                                  [](Operands x) {
                                    uint32_t sum = 0;
                                    for (int shift = 0; shift < 32; shift += 8)
                                      sum += (std::bit_cast<uint32_t>(x.a) >> shift & 255) *
                                             (std::bit_cast<uint32_t>(x.b) >> shift & 255);
                                    return static_cast<float>(sum);
                                  },
                                  &Arithmetic::byte_dot}};

/// In the order of `kProbed` in shaders/probe.comp.
enum class Probed : uint8_t { kBasics, kHalfTerms, kByteDots, kFmaExtension };

/// Every three of some special numbers, and then random ones. Those have few digits, or nearly cancel, so
/// that many results lie at a tie or just beside one.
std::vector<Operands> hard_cases() {
  constexpr float kSpecial[] = {
      0.0F,     -0.0F,       1.0F,     -1.0F,           2.5F,      0x1p-149F,  -0x1.8p-126F,
      0x1p-25F, -0x1.8p-24F, 65520.0F, 0x1.fffffep127F, kInfinity, -kInfinity, __builtin_nanf("")};
  std::vector<Operands> cases;
  for (const float a : kSpecial) {
    for (const float b : kSpecial) {
      for (const float c : kSpecial) cases.push_back({a, b, c});
    }
  }
  // Products that lie at a tie, in fp16 and in float32, with an addend so small that a wider sum loses it
  // too.
  for (const float sign : {1.0F, -1.0F}) {
    for (const float odd : {1.0F, 3.0F}) {
      cases.push_back({1.5F, 1 + odd * 0x1p-10F, sign * 0x1p-24F});
      cases.push_back({1.5F, 1 + odd * 0x1p-23F, sign * 0x1p-60F});
    }
  }
  uint64_t state = 1;
  const auto below = [&](uint32_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int>((state >> 33) % limit);
  };
  const auto number = [&](int exponent) {
    const int zeros = below(2) == 0 ? 0 : below(24);
    const int digits = ((1 << 23) + below(1 << 23)) & -(1 << zeros);
    return std::ldexp(static_cast<float>(below(2) == 0 ? digits + below(2) : -digits), exponent - 23);
  };
  while (std::ssize(cases) < kCases) {
    constexpr int kSpreads[] = {2, 8, 16, 75, 127};
    const int spread = kSpreads[below(std::size(kSpreads))];
    const int first = below(2 * spread) - spread, second = below(2 * spread) - spread;
    const float a = number(first), b = number(second);
    cases.push_back({a, b, below(4) == 0 ? -a * b : number(first + second + below(56) - 28)});
  }
  return cases;
}

/// A row of results for each check.
std::vector<float> compute(const Device& device, Pipelines& pipelines, std::span<const Operands> cases,
                           int64_t rows, Probed probed, bool with_extension) {
  std::vector<float> operands(3 * kCases), results(rows * kCases);
  for (int64_t i = 0; i < kCases; ++i) {
    operands[i] = cases[i].a;
    operands[kCases + i] = cases[i].b;
    operands[2 * kCases + i] = cases[i].c;
  }
  Dispatch dispatch{.kernel = Kernel::kProbe, .invocations = kCases / kQuad};
  dispatch.parameters.count = kCases / kQuad;
  dispatch.ports[kOutput] = {0, Lanes::kAdjacent, kOutput};
  dispatch.ports[kInput] = {1, Lanes::kAdjacent, kInput};
  if (probed == Probed::kHalfTerms) dispatch.terms = Terms::kHalfSums;
  if (probed == Probed::kByteDots) dispatch.terms = Terms::kPackedBytes;
  dispatch.constants = {static_cast<uint32_t>(probed)};
  Plan plan{.storages = {{Storage::Kind::kExchange, DataType::kFloat32, std::ssize(results)},
                         {Storage::Kind::kExchange, DataType::kFloat32, std::ssize(operands)}},
            .inputs = {{1, operands.size() * sizeof(float)}},
            .outputs = {{0, results.size() * sizeof(float)}}};
  plan.submissions.push_back({{1}, {dispatch}, {0}});

  Workspace workspace;
  void* const addresses[] = {operands.data(), results.data()};
  load(std::move(plan), device, pipelines, {.half_fma = true, .fma_extension = with_extension}, workspace)
      ->run({&addresses[0], 1}, {&addresses[1], 1}, nullptr);
  return results;
}

/// Whether a device that flushes subnormals might get one of the checks wrong.
bool meets_subnormals(Operands x, float result) {
  for (const double value : {double{x.a}, double{x.b}, double{x.c}, double{result}, double{x.a} * x.b,
                             double{x.b} * x.c, double{x.a} + x.b}) {
    if (value != 0 && std::fabs(value) <= std::numeric_limits<float>::min()) return true;
  }
  return false;
}

void judge(const Check& check, std::span<const Operands> cases, const float* results, Findings& findings) {
  bool is_right = true, flushes = false;
  for (size_t i = 0; is_right && i < cases.size(); ++i) {
    const float expected = check.expected(cases[i]);
    if (Scalar::bits(results[i]) == Scalar::bits(expected) ||
        (std::isnan(expected) && std::isnan(results[i])))
      continue;
    flushes = true;
    is_right = meets_subnormals(cases[i], expected);
    if (is_right || check.allows || findings.exactness == Exactness::kInexact) continue;
    const auto show = [](float x) { return text(x, " (bits ", std::bit_cast<uint32_t>(x), ")"); };
    findings.exactness = Exactness::kInexact;
    findings.notice =
        text("cannot give the CPU's bits: its ", check.name, " gives ", show(results[i]), " for ",
             show(expected), ", on the operands ", cases[i].a, ", ", cases[i].b, " and ", cases[i].c);
  }
  if (check.allows) {
    findings.arithmetic.*check.allows = is_right && (!flushes || findings.exactness != Exactness::kExact);
  } else if (flushes && findings.exactness == Exactness::kExact) {
    findings.exactness = Exactness::kFlushesSubnormals;
    findings.notice = "flushes float32 subnormals to zero, so it gives the CPU's bits only while none arises";
  }
}

}  // namespace

Findings probe(const Device& device, Pipelines& pipelines) {
  Findings findings;
  std::vector<Operands> cases = hard_cases();
  const auto run = [&](std::span<const Check> checks, Probed probed) {
    const bool with_extension = probed == Probed::kFmaExtension || findings.arithmetic.fma_extension;
    const std::vector<float> results =
        compute(device, pipelines, cases, std::ssize(checks), probed, with_extension);
    for (size_t row = 0; row < checks.size(); ++row)
      judge(checks[row], cases, &results[row * kCases], findings);
  };
  // A driver that cannot compile an optional feature is of use all the same.
  const auto runs = [&](std::span<const Check> checks, Probed probed) {
    try {
      run(checks, probed);
      return true;
    } catch (const Failure&) {
      if (device.is_lost()) throw;
      return false;
    }
  };
  run(kChecks, Probed::kBasics);
  if (device.traits().float32.has_fma) runs(kExtensionChecks, Probed::kFmaExtension);
  findings.arithmetic.fma = findings.arithmetic.fma || findings.arithmetic.fma_extension;
  if (device.traits().has_byte_dot) runs(kByteChecks, Probed::kByteDots);
  if (device.traits().has_float16) {
    for (Operands& x : cases) x = {round_to_half(x.a), round_to_half(x.b), round_to_half(x.c)};
    findings.runs_float16 = runs(kHalfChecks, Probed::kHalfTerms);
  }
  return findings;
}

}  // namespace samebit::gpu
