#pragma once

#include <string>
#include <vector>

#include "runtime/graph/tensor.hpp"
#include "tools/files/image.hpp"

namespace samebit {

/// Makes a batch of one from an image of the input's size, as the input's ImageFormat says. Where it has
/// none, pixels stay as they are, with a warning.
Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings);

}  // namespace samebit
