#include "kernels/simd/neon.hpp"

#include "kernels/isa/table.hpp"

namespace samebit::kernels {

constinit const Kernels kNeonKernels = make_kernels<Neon>();

}  // namespace samebit::kernels
