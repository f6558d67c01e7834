#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "runtime/base/shape.hpp"
#include "samebit/tensor.hpp"

namespace samebit {

/// One cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// Uninitialised memory aligned to kAlignment.
std::shared_ptr<std::byte> allocate_aligned(size_t bytes);

constexpr bool is_float(DataType type) { return type <= DataType::kFloat64; }
constexpr bool is_integer(DataType type) { return type >= DataType::kInt8; }
constexpr bool is_signed(DataType type) { return is_integer(type) && type < DataType::kUint8; }

template <class T>
constexpr DataType type_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DataType::kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DataType::kFloat32 : DataType::kFloat64;
  } else {
    const DataType narrowest = std::is_signed_v<T> ? DataType::kInt8 : DataType::kUint8;
    return static_cast<DataType>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  }
}

/// A dense, row-major tensor. Copies share the elements, so only whoever allocated them writes to them.
struct Tensor {
  DataType type = DataType::kFloat32;
  Shape shape;
  void* data = nullptr;               ///< Null means "no tensor"; an empty tensor has an address.
  std::shared_ptr<const void> owner;  ///< Null where the memory is borrowed.

  /// New, zeroed elements.
  static Tensor zeros(DataType type, const Shape& shape);
  static Tensor borrow(const TensorView& view);

  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& elements) {
    Tensor tensor = zeros(type_of<T>(), shape);
    for (size_t i = 0; i < elements.size(); ++i) tensor.as<T>()[i] = elements[i];
    return tensor;
  }
  template <class T>
  static Tensor list(const std::vector<T>& elements) {
    return of<T>({static_cast<int64_t>(elements.size())}, elements);
  }
  template <class T>
  static Tensor scalar(T element) {
    return of<T>({}, {element});
  }

  explicit operator bool() const { return data != nullptr; }
  int64_t count() const { return shape.count(); }
  size_t bytes() const;
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  /// Points into this object, for the shape.
  TensorView view() const { return {type, shape, data}; }
  Tensor clone() const;
  /// Whether type, shape and every bit agree.
  bool same_bits(const Tensor& other) const;
};

}  // namespace samebit
