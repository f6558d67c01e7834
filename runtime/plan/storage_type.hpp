#pragma once

#include "runtime/primitives/precision.hpp"

/// What planning needs to know of a StorageType. Each piece of a plan's memory has one, and rounds the
/// float32 numbers that are written to it.
namespace samebit {

/// Whether rounding to `wanted` leaves every number of the type `held` as it is.
constexpr bool fits_in(StorageType held, StorageType wanted) {
  switch (wanted) {
    case StorageType::kFloat32: return true;
    case StorageType::kFloat16: return held == StorageType::kFloat16;
  }
  __builtin_unreachable();
}

constexpr StorageType widest(StorageType a, StorageType b) { return fits_in(a, b) ? b : a; }
constexpr StorageType narrowest(StorageType a, StorageType b) { return fits_in(a, b) ? a : b; }

/// The smallest element that holds its numbers.
constexpr DataType data_type(StorageType type) {
  switch (type) {
    case StorageType::kFloat32: return DataType::kFloat32;
    case StorageType::kFloat16: return DataType::kFloat16;
  }
  __builtin_unreachable();
}

/// What a layer rounds a tensor of `type` to as it reads it. `index` counts its inputs, then its operands.
inline StorageType storage_type_of_read(const Layer& layer, size_t index, DataType type) {
  const bool can_round = type == DataType::kFloat32 || type == DataType::kFloat16;
  return can_round && is_data_read(layer, index) ? storage_type(layer.precision) : StorageType::kFloat32;
}

}  // namespace samebit
