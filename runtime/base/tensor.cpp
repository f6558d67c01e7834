#include "runtime/base/tensor.hpp"

#include <array>

namespace samebit {

size_t size_of(DataType type) {
  static constexpr std::array<uint8_t, 12> kSizes = {4, 2, 8, 1, 1, 2, 4, 8, 1, 2, 4, 8};
  const auto index = static_cast<size_t>(type);
  return index < kSizes.size() ? kSizes[index] : 0;
}

const char* name_of(DataType type) {
  static constexpr std::array kNames = {"float32", "float16", "float64", "bool",   "int8",   "int16",
                                        "int32",   "int64",   "uint8",   "uint16", "uint32", "uint64"};
  const auto index = static_cast<size_t>(type);
  return index < kNames.size() ? kNames[index] : "unknown";
}

Tensor Tensor::zeros(DataType type, const Shape& shape) {
  Tensor tensor{type, shape, nullptr, nullptr};
  auto memory = allocate_aligned(tensor.bytes());
  tensor.data = memory.get();
  tensor.owner = std::move(memory);
  std::memset(tensor.data, 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::borrow(const TensorView& view) {
  alignas(kAlignment) static std::byte nothing{};
  return {view.type, Shape(view.shape), view.data ? const_cast<void*>(view.data) : &nothing, nullptr};
}

size_t Tensor::bytes() const {
  return static_cast<size_t>(checked_multiply(count(), static_cast<int64_t>(size_of(type))));
}

Tensor Tensor::clone() const {
  Tensor copy = zeros(type, shape);
  std::memcpy(copy.data, data, bytes());
  return copy;
}

bool Tensor::same_bits(const Tensor& other) const {
  return type == other.type && shape == other.shape && std::memcmp(data, other.data, bytes()) == 0;
}

}  // namespace samebit
