#include "kernels/simd/neon_half.hpp"

#include "kernels/isa/table.hpp"
#include "kernels/neon/half_blocks.hpp"

namespace samebit::kernels {

const Kernels& neon_half_kernels() {
  static const Kernels half_math = with_kernels<NeonHalf>(kNeonKernels);
  static const Kernels all = [] {
    Kernels kernels = kNeonKernels;
    kernels.half_math = &half_math;
    return kernels;
  }();
  return all;
}

}  // namespace samebit::kernels
