#include "kernels/int8/gemm.hpp"
#include "kernels/int8/winograd.hpp"
#include "kernels/int8/x86.hpp"
#include "kernels/simd/avx2.hpp"

namespace samebit::kernels {

constexpr Int8Form kAvx2SmallPairs = make_int8_form<WordDots<Avx2, SmallPairDot>>("avx2 in small pairs");
constinit const Int8Form kAvx2Int8 =
    make_int8_form<WordDots<Avx2, PairDot>>("avx2", int8_winograd<WordDots<Avx2, PairDot>>, &kAvx2SmallPairs);
constinit const Int8Form kAvxVnniInt8 = make_int8_form<WordDots<Avx2, VexQuadDot>>("avx-vnni");

}  // namespace samebit::kernels
