#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/lanes.hpp"

namespace samebit::kernels {

/// T is unsigned, so that it wraps. The compiler turns the sums of each tile into vectors.
template <class S, class T>
SAMEBIT_INLINE void multiply_integer_row(T* output, const T* row, const T* matrix, int64_t depth,
                                         int64_t columns) {
  const auto tile = [&]<int kWidth>(int64_t first, std::integral_constant<int, kWidth>)
                        SAMEBIT_INLINE_LAMBDA {
                          T sums[kWidth] = {};
                          for (int64_t k = 0; k < depth; ++k) {
                            SAMEBIT_UNROLL_FEW
                            for (int j = 0; j < kWidth; ++j)
                              sums[j] += row[k] * matrix[k * columns + first + j];
                          }
                          for (int j = 0; j < kWidth; ++j) output[first + j] = sums[j];
                        };
  constexpr int kWidth = 4 * S::kLanes * sizeof(float) / sizeof(T);
  // The last tile reaches back over columns that are done.
  for (int64_t first = 0; first < columns; first += columns < kWidth ? 1 : kWidth) {
    columns < kWidth ? tile(first, std::integral_constant<int, 1>())
                     : tile(std::min(first, columns - kWidth), std::integral_constant<int, kWidth>());
  }
}

template <class S>
void integer_gemm(Lane lane, void* output, const void* row, const void* matrix, int64_t depth,
                  int64_t columns) {
  const auto multiply = [&]<class T>(T) SAMEBIT_INLINE_LAMBDA {
    multiply_integer_row<S>(static_cast<T*>(output), static_cast<const T*>(row),
                            static_cast<const T*>(matrix), depth, columns);
  };
  lane == Lane::kInt32 ? multiply(uint32_t{}) : multiply(uint64_t{});
}

}  // namespace samebit::kernels
