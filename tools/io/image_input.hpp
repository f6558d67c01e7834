#pragma once

#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "samebit/frame.hpp"
#include "tools/io/image.hpp"

namespace samebit {

/// Makes a batch of one from an image, as the input's ImageFormat says. Where it has no normalisation, pixels
/// keep their levels, with a warning. Sets `mapping`, if given, to where the image lies in the tensor.
Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings,
                       const FrameOptions& options = {}, Mapping* mapping = nullptr);

}  // namespace samebit
