#include "kernels/int8/gemm.hpp"
#include "kernels/int8/winograd.hpp"
#include "kernels/int8/x86.hpp"
#include "kernels/simd/avx2.hpp"

namespace samebit::kernels {

constinit const Int8Form kAvx2Int8 =
    make_int8_form<WordDots<Avx2, PairDot>>("avx2", int8_winograd<WordDots<Avx2, PairDot>>);

}  // namespace samebit::kernels
