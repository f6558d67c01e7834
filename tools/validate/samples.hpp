#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/io/load.hpp"
#include "tools/validate/pictures.hpp"

namespace samebit::validation {

struct Sample {
  std::string label;
  std::vector<Tensor> inputs;
  std::optional<Picture> picture;  ///< The first image file, at its own size,
  size_t picture_input = 0;        ///< and the input that it went to.
  bool has_image = false;          ///< Whether any of the files is an image.
};

/// Without `images`, stretches an image to the size of its input, and keeps it so that other ways
/// can be tried. With no files, the inputs are seeded noise.
Sample read_sample(std::span<const TensorInfo> inputs, const InputFiles& files,
                   const std::optional<FrameOptions>& images, std::vector<std::string>& warnings);

}  // namespace samebit::validation
