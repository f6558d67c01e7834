#include "runtime/cpu/isa.hpp"

#include <array>

#include "runtime/base/failure.hpp"
#include "runtime/platform/cpu.hpp"

namespace samebit {
namespace {

constexpr std::array kFastestFirst = {Isa::kAvx512, Isa::kAvx2, Isa::kNeon, Isa::kScalar};

/// Null where the build or the CPU lacks it.
const kernels::Kernels* find_kernels(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512 && cpu_has_avx512()) return &kernels::kAvx512Kernels;
  if (isa == Isa::kAvx2 && cpu_has_avx2()) return &kernels::kAvx2Kernels;
#elif defined(__aarch64__)
  if (isa == Isa::kNeon) return cpu_has_neon_half() ? &kernels::neon_half_kernels() : &kernels::kNeonKernels;
#endif
  return isa == Isa::kScalar || isa == Isa::kReference ? &kernels::kScalarKernels : nullptr;
}

#if defined(__aarch64__)
/// The half-precision tables are filled under a lock, which must be done with before any thread can fork.
[[maybe_unused]] const kernels::Kernels* const kFilledAtLoad = find_kernels(Isa::kNeon);
#endif

}  // namespace

const char* name_of(Isa isa) {
  static constexpr std::array kNames = {"auto", "reference", "scalar", "avx2", "avx512", "neon"};
  const auto index = static_cast<size_t>(isa);
  return index < kNames.size() ? kNames[index] : "unknown";
}

bool is_available(Isa isa) { return isa == Isa::kAuto || find_kernels(isa) != nullptr; }

Isa choose_isa(Isa wanted) {
  if (find_kernels(wanted)) return wanted;
  std::string available;
  for (const Isa isa : kFastestFirst) {
    if (!find_kernels(isa)) continue;
    if (wanted == Isa::kAuto) return isa;
    available += text(available.empty() ? "" : ", ", name_of(isa));
  }
  fail(ErrorCode::kUnsupported, "this CPU cannot run the instruction set ", name_of(wanted), "; it has ",
       available);
}

const kernels::Kernels& kernels_for(Isa isa) { return *find_kernels(isa); }

}  // namespace samebit
