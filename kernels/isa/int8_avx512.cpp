#include "kernels/int8/gemm.hpp"
#include "kernels/int8/winograd.hpp"
#include "kernels/int8/x86.hpp"
#include "kernels/simd/avx512.hpp"

namespace samebit::kernels {

constinit const Int8Form kAvx512Int8 =
    make_int8_form<WordDots<Avx512, PairDot>>("avx512", int8_winograd<WordDots<Avx512, PairDot>>);
constinit const Int8Form kAvx512VnniInt8 = make_int8_form<WordDots<Avx512, QuadDot>>("avx512-vnni");

}  // namespace samebit::kernels
