#include "kernels/simd/scalar.hpp"

#include <iterator>

#include "kernels/isa/table.hpp"

namespace samebit::kernels {

constinit const Kernels kScalarKernels = make_kernels<Scalar>();

bool has_kernel(Opcode opcode) {
  using enum Opcode;
  constexpr Opcode kMissing[] = {kMod, kFmod, kPow, kExpm1, kLog1p, kSin, kCos, kTan, kAsin, kAcos, kAtan};
  return std::find(std::begin(kMissing), std::end(kMissing), opcode) == std::end(kMissing);
}

}  // namespace samebit::kernels
