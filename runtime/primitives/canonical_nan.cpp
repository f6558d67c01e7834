#include "runtime/primitives/canonical_nan.hpp"

#include <cstdint>
#include <limits>

namespace samebit {
namespace {

template <class Bits>
void replace_nans(const Tensor& tensor, Bits infinity, Bits canonical) {
  using Aliased [[gnu::may_alias]] = Bits;
  auto* elements = static_cast<Aliased*>(tensor.data);
  const int64_t count = tensor.count();
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    elements[i] = static_cast<Bits>(elements[i] & std::numeric_limits<Bits>::max()) > infinity ? canonical
                                                                                               : elements[i];
}

}  // namespace

void canonicalize_nans(const Tensor& tensor) {
  if (tensor.type == DataType::kFloat16) replace_nans<int16_t>(tensor, 0x7C00, 0x7E00);
  if (tensor.type == DataType::kFloat32) replace_nans<int32_t>(tensor, 0x7F800000, 0x7FC00000);
  if (tensor.type == DataType::kFloat64) replace_nans(tensor, int64_t{0x7FF} << 52, int64_t{0x7FF8} << 48);
}

}  // namespace samebit
