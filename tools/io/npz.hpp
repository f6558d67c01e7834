#pragma once

#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "tools/io/bytes.hpp"

namespace samebit {

struct NamedArray {
  std::string name;
  Tensor tensor;
};

/// Reads what numpy.savez and numpy.savez_compressed write: a zip archive of .npy files.
std::vector<NamedArray> parse_npz(Bytes bytes);

}  // namespace samebit
