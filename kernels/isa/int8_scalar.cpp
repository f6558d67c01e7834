#include "kernels/int8/gemm.hpp"
#include "kernels/simd/scalar.hpp"

namespace samebit::kernels {
namespace {

struct ScalarPairs {
  static constexpr int kTermBytes = 2;

  static float dot(float sum, float inputs, float weights) {
    const int32_t x = Scalar::bits(inputs), w = Scalar::bits(weights);
    return Scalar::from_bits(Scalar::bits(sum) + (x & 0xFFFF) * static_cast<int16_t>(w) +
                             (x >> 16) * (w >> 16));
  }
};

}  // namespace

constinit const Int8Form kScalarInt8 = make_int8_form<WordDots<Scalar, ScalarPairs>>("scalar");

}  // namespace samebit::kernels
