#include "kernels/int8/gemm.hpp"
#include "kernels/neon/int8_dots.hpp"

namespace samebit::kernels {

constinit const Int8Form kNeonInt8 = make_int8_form<NeonPairs>("neon");
constinit const Int8Form kNeonDotInt8 = make_int8_form<NeonDot>("neon-dotprod");
constinit const Int8Form kNeonI8mmInt8 = make_int8_form<NeonI8mm>("neon-i8mm");

}  // namespace samebit::kernels
