#include "kernels/simd/avx2.hpp"

#include "kernels/isa/table.hpp"

namespace samebit::kernels {

constinit const Kernels kAvx2Kernels = make_kernels<Avx2>();

}  // namespace samebit::kernels
