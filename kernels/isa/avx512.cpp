#include "kernels/simd/avx512.hpp"

#include "kernels/isa/table.hpp"

namespace samebit::kernels {

constinit const Kernels kAvx512Kernels = make_kernels<Avx512>();

}  // namespace samebit::kernels
