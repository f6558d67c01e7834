#pragma once

#include <cstdint>

#include "kernels/parts.hpp"

/// A precision is a storage type and an arithmetic type. Code asks for the one that it depends on, in a
/// switch with no default, so a new precision does not compile until every such place has thought about it.
namespace samebit {

/// It applies to a layer's float32 tensors, which keep that type. runtime/primitives/precision.hpp has the
/// rules. The numbers are stored in model files: append only.
enum class Precision : uint8_t { kFp32, kFp16, kFp16Math, kInt8 };

/// As the command line spells it. Null for a number that this release does not know.
constexpr const char* name_of(Precision precision) {
  switch (precision) {
    case Precision::kFp32: return "fp32";
    case Precision::kFp16: return "fp16";
    case Precision::kFp16Math: return "fp16-math";
    case Precision::kInt8: return "int8";
  }
  return nullptr;
}

/// What a layer's float32 data is rounded to on the way in and out. An int8 layer reads tensors whose own
/// type is int8 or uint8, which the layers before it make.
enum class StorageType : uint8_t { kFloat32, kFloat16 };
/// What its products compute in, and in fp16 its element-wise expressions too.
enum class ArithmeticType : uint8_t { kFloat32, kFloat16, kInt32 };

constexpr StorageType storage_type(Precision precision) {
  switch (precision) {
    case Precision::kFp32:
    case Precision::kInt8: return StorageType::kFloat32;
    case Precision::kFp16:
    case Precision::kFp16Math: return StorageType::kFloat16;
  }
  __builtin_unreachable();
}

constexpr ArithmeticType arithmetic_type(Precision precision) {
  switch (precision) {
    case Precision::kFp32:
    case Precision::kFp16: return ArithmeticType::kFloat32;
    case Precision::kFp16Math: return ArithmeticType::kFloat16;
    case Precision::kInt8: return ArithmeticType::kInt32;
  }
  __builtin_unreachable();
}

constexpr bool stores_halves(Precision precision) {
  switch (storage_type(precision)) {
    case StorageType::kFloat32: return false;
    case StorageType::kFloat16: return true;
  }
  __builtin_unreachable();
}

constexpr bool computes_in_halves(Precision precision) {
  switch (arithmetic_type(precision)) {
    case ArithmeticType::kFloat32:
    case ArithmeticType::kInt32: return false;
    case ArithmeticType::kFloat16: return kHasHalfMath;
  }
  __builtin_unreachable();
}

constexpr bool computes_in_integers(Precision precision) {
  switch (arithmetic_type(precision)) {
    case ArithmeticType::kFloat32:
    case ArithmeticType::kFloat16: return false;
    case ArithmeticType::kInt32: return is_built("int8");
  }
  __builtin_unreachable();
}

/// The next more exact precision, which a layer falls back to. For fp32 that is fp32.
constexpr Precision widened(Precision precision) {
  switch (precision) {
    case Precision::kFp32:
    case Precision::kFp16: return Precision::kFp32;
    case Precision::kFp16Math: return Precision::kFp16;
    case Precision::kInt8: return Precision::kFp16Math;
  }
  __builtin_unreachable();
}

/// Whether it is less exact than fp32. This does not say how: ask `storage_type` for that.
constexpr bool is_reduced(Precision precision) { return precision != Precision::kFp32; }

/// Whether `a` is among those that `b` falls back to.
constexpr bool is_wider(Precision a, Precision b) {
  return is_reduced(b) && (a == widened(b) || is_wider(a, widened(b)));
}

constexpr Precision widest(Precision a, Precision b) { return is_wider(b, a) ? b : a; }
constexpr Precision narrowest(Precision a, Precision b) { return is_wider(a, b) ? b : a; }

}  // namespace samebit
