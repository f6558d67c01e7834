#include "runtime/cpu/isa.hpp"

#include <array>

#include "kernels/int8.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/cpu.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit {
namespace {

constexpr std::array kFastestFirst = {Isa::kAvx512, Isa::kAvx2, Isa::kNeon, Isa::kWasm, Isa::kScalar};

/// Where every CPU has vectors, the scalar kernels are only a check, which a library that must be small
/// omits.
#if defined(__wasm__) || (defined(__aarch64__) && defined(SAMEBIT_PARTS))
constexpr bool kHasScalar = false;
#else
constexpr bool kHasScalar = true;
#endif

template <Isa kIsa>
const kernels::Kernels* with_best_int8(const kernels::Kernels& floats) {
  if constexpr (!is_built("int8")) return &floats;
  return &made_once([&] { return with_int8(floats, *int8_forms(kIsa).front()); });
}

/// Null where the build or the CPU lacks it.
const kernels::Kernels* find_kernels(Isa isa) {
  if (isa == Isa::kReference) return find_kernels(kHasScalar ? Isa::kScalar : choose_isa(Isa::kAuto));
#if defined(__x86_64__)
  if (isa == Isa::kAvx512 && cpu_has_avx512()) return with_best_int8<Isa::kAvx512>(kernels::kAvx512Kernels);
  if (isa == Isa::kAvx2 && cpu_has_avx2()) return with_best_int8<Isa::kAvx2>(kernels::kAvx2Kernels);
#elif defined(__aarch64__)
  if (isa == Isa::kNeon)
    return with_best_int8<Isa::kNeon>(kHasHalfMath && cpu_has_neon_half() ? kernels::neon_half_kernels()
                                                                          : kernels::kNeonKernels);
#elif defined(__wasm__)
  if (isa == Isa::kWasm) return with_best_int8<Isa::kWasm>(kernels::kWasmKernels);
#endif
  if constexpr (kHasScalar) {
    if (isa == Isa::kScalar) return with_best_int8<Isa::kScalar>(kernels::kScalarKernels);
  }
  return nullptr;
}

#if defined(__aarch64__)
/// The half-precision tables are filled under a lock, which must be done with before any thread can fork.
[[maybe_unused]] const kernels::Kernels* const kFilledAtLoad = find_kernels(Isa::kNeon);
#endif

}  // namespace

std::vector<const kernels::Int8Form*> int8_forms([[maybe_unused]] Isa isa) {
  using namespace kernels;
#if defined(__x86_64__)
  if (isa == Isa::kAvx512 && cpu_has_avx512_vnni()) return {&kAvx512VnniInt8, &kAvx512Int8};
  if (isa == Isa::kAvx512) return {&kAvx512Int8};
  if (isa == Isa::kAvx2 && cpu_has_avx_vnni()) return {&kAvxVnniInt8, &kAvx2Int8};
  if (isa == Isa::kAvx2) return {&kAvx2Int8};
#elif defined(__aarch64__)
  if (isa == Isa::kNeon && cpu_has_neon_i8mm() && cpu_has_neon_dotprod())
    return {&kNeonI8mmInt8, &kNeonDotInt8, &kNeonInt8};
  if (isa == Isa::kNeon && cpu_has_neon_dotprod()) return {&kNeonDotInt8, &kNeonInt8};
  if (isa == Isa::kNeon) return {&kNeonInt8};
#elif defined(__wasm__)
  if (isa == Isa::kWasm) return {&kWasmInt8};
#endif
  if constexpr (kHasScalar) return {&kScalarInt8};
  return {};
}

kernels::Kernels with_int8(kernels::Kernels table, const kernels::Int8Form& form) {
  table.int8 = &form;
  table.int8_gemm = form.gemm;
  table.int8_winograd = form.winograd;
  return table;
}

const char* name_of(Isa isa) {
  static constexpr std::array kNames = {"auto", "reference", "scalar", "avx2", "avx512", "neon", "wasm"};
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
