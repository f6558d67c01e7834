#pragma once

#include "samebit/samebit.h"
#include "samebit/tensor.hpp"

namespace samebit::c_api {

/// Fails on an unknown type, a bad rank or shape, or missing data. `name` is the parameter's, and `index` the
/// tensor's place in it if that is an array.
TensorView import_tensor(const samebit_tensor& tensor, const char* name, std::optional<size_t> index = {});

samebit_tensor export_tensor(const TensorView& view);

}  // namespace samebit::c_api
