#pragma once

#include <cstdint>

#include "runtime/base/tensor.hpp"

namespace samebit {

/// Replaces each NaN by the positive quiet one with no payload. Which NaN an operation gives differs
/// between processors, and only a model's outputs are held to one.
inline void canonicalize_nans(const Tensor& tensor) {
  const auto replace = [&]<class Bits>(Bits infinity, Bits canonical) {
    constexpr auto kMagnitude = static_cast<Bits>(static_cast<Bits>(-1) >> 1);
    for (std::byte *at = tensor.as<std::byte>(), *end = at + tensor.bytes(); at != end; at += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, at, sizeof(Bits));
      if ((bits & kMagnitude) > infinity) std::memcpy(at, &canonical, sizeof(Bits));
    }
  };
  if (tensor.type == DataType::kFloat16) replace(uint16_t{0x7C00}, uint16_t{0x7E00});
  if (tensor.type == DataType::kFloat32) replace(uint32_t{0x7F800000}, uint32_t{0x7FC00000});
  if (tensor.type == DataType::kFloat64) replace(uint64_t{0x7FF} << 52, uint64_t{0x7FF8} << 48);
}

}  // namespace samebit
