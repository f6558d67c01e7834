#include "tools/judge/widen.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/half.hpp"

namespace samebit::validation {
namespace {

template <class T>
std::vector<double> widen_as(const Tensor& tensor) {
  return {tensor.as<T>(), tensor.as<T>() + tensor.count()};
}

template <class T>
bool all_finite(const T* first, int64_t count) {
  return std::all_of(first, first + count, [](T x) { return std::isfinite(x); });
}

}  // namespace

std::vector<double> widen(const Tensor& tensor) {
  switch (tensor.type) {
    case DataType::kFloat32: return widen_as<float>(tensor);
    case DataType::kFloat64: return widen_as<double>(tensor);
    case DataType::kInt8: return widen_as<int8_t>(tensor);
    case DataType::kInt16: return widen_as<int16_t>(tensor);
    case DataType::kInt32: return widen_as<int32_t>(tensor);
    case DataType::kInt64: return widen_as<int64_t>(tensor);
    case DataType::kBool:
    case DataType::kUint8: return widen_as<uint8_t>(tensor);
    case DataType::kUint16: return widen_as<uint16_t>(tensor);
    case DataType::kUint32: return widen_as<uint32_t>(tensor);
    case DataType::kUint64: return widen_as<uint64_t>(tensor);
    case DataType::kFloat16: break;
  }
  std::vector<double> elements(tensor.count());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = to_float(tensor.as<Half>()[i]);
  return elements;
}

bool is_finite(const Tensor& tensor) {
  if (!is_float(tensor.type)) return true;
  if (tensor.type == DataType::kFloat32) return all_finite(tensor.as<float>(), tensor.count());
  return all_finite(widen(tensor).data(), tensor.count());
}

}  // namespace samebit::validation
