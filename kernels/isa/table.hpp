#pragma once

#include "kernels/copy/convert.hpp"
#include "kernels/copy/gather.hpp"
#include "kernels/float/depthwise.hpp"
#include "kernels/float/elementwise.hpp"
#include "kernels/float/igemm.hpp"
#include "kernels/float/mix.hpp"
#include "kernels/float/pool.hpp"
#include "kernels/float/reduce.hpp"
#include "kernels/float/resize.hpp"
#include "kernels/float/softmax.hpp"
#include "kernels/float/sparse_gemm.hpp"
#include "kernels/float/thin_conv.hpp"
#include "kernels/float/winograd.hpp"
#include "kernels/int8/bytes.hpp"
#include "kernels/typed/integer_gemm.hpp"
#include "kernels/typed/operations.hpp"

namespace samebit::kernels {

/// Puts in the kernels that the list compiles for S.
template <class S>
constexpr Kernels with_kernels(Kernels kernels = {}) {
  kernels.lanes = S::kLanes;
  kernels.panel_vectors = kPanelVectors<S>;
  kernels.format = kFormatOf<S>;
#define SAMEBIT_KERNEL(name, condition, parameters) \
  if constexpr (condition) kernels.name = name<S>;
#define SAMEBIT_INT8_KERNEL(name, condition, parameters)
#define SAMEBIT_CONV_KERNEL(name, condition, parameters) \
  kernels.name = nullptr;                                \
  SAMEBIT_KERNEL(name, condition, parameters)
#include "kernels/list.hpp"
  return kernels;
}

template <class S>
inline constexpr Kernels kEmulatedHalfMath = [] {
  if constexpr (kHasHalfMath) return with_kernels<Emulated<S>>(with_kernels<S>());
  return with_kernels<S>();
}();

/// Every kernel, for one instruction set. It is constant-initialised, so none of its code runs at start-up.
template <class S>
constexpr Kernels make_kernels() {
  Kernels kernels = with_kernels<S>();
  kernels.half_math = &kEmulatedHalfMath<S>;
  return kernels;
}

}  // namespace samebit::kernels
