#include "kernels/simd/wasm.hpp"

#include "kernels/int8/gemm.hpp"
#include "kernels/isa/table.hpp"

namespace samebit::kernels {
namespace {

struct WasmPairs {
  static constexpr int kTermBytes = 2;

  SAMEBIT_INLINE static Wasm::V dot(Wasm::V sum, Wasm::V inputs, Wasm::V weights) {
    const v128_t products = wasm_i32x4_dot_i16x8(Wasm::bits(inputs).data, Wasm::bits(weights).data);
    return Wasm::from_bits(wasm_i32x4_add(Wasm::bits(sum).data, products));
  }
};

}  // namespace

constinit const Kernels kWasmKernels = make_kernels<Wasm>();
constinit const Int8Form kWasmInt8 = make_int8_form<WordDots<Wasm, WasmPairs>>("wasm");

}  // namespace samebit::kernels
