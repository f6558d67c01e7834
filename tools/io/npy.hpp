#pragma once

#include <string>

#include "runtime/base/tensor.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "tools/io/bytes.hpp"

namespace samebit {

bool is_npy(Bytes bytes);

/// Reads versions 1 to 3, in either byte order, in C or Fortran order.
Tensor parse_npy(Bytes bytes);

/// The caller commits it.
AtomicFile write_npy(const std::string& path, const TensorView& tensor);

}  // namespace samebit
