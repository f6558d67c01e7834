#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <vector>

#include "runtime/base/failure.hpp"
#include "runtime/base/tensor.hpp"

/// How tensors cross between Python and C++.
namespace samebit::python {

namespace nb = nanobind;

using InputArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using OutputArray = nb::ndarray<nb::numpy>;

inline nb::dlpack::dtype dlpack_type(DataType type) {
  using Code = nb::dlpack::dtype_code;
  const Code code = is_float(type)             ? Code::Float
                    : type == DataType::kBool  ? Code::Bool
                    : type >= DataType::kUint8 ? Code::UInt
                                               : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(size_of(type) * 8), 1};
}

inline TensorView view_of(const InputArray& array) {
  for (int number = 0; number <= static_cast<int>(DataType::kUint64); ++number) {
    const auto type = static_cast<DataType>(number);
    if (array.dtype() == dlpack_type(type)) return {type, {array.shape_ptr(), array.ndim()}, array.data()};
  }
  fail(ErrorCode::kInvalidArgument, "an input holds neither floats, integers nor bools");
}

/// The array shares the tensor's memory, and keeps it alive.
inline OutputArray array_of(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return {tensor.data, shape.size(), shape.data(), owner, nullptr, dlpack_type(tensor.type)};
}

}  // namespace samebit::python
