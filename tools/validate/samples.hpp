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
  std::optional<Picture> picture;           ///< The first image file, at its own size,
  size_t picture_input = 0;                 ///< and the input that it went to.
  bool has_image = false;                   ///< Whether any of the files is an image.
  std::map<std::string, Mapping> mappings;  ///< By input, for the images that were fitted as asked.
};

/// Without `images`, stretches an image to the size of its input, and keeps it so that other ways
/// can be tried. With no files, the inputs are seeded noise.
Sample read_sample(std::span<const TensorInfo> inputs, const InputFiles& files,
                   const std::optional<FrameOptions>& images, std::span<const Tensor> defaults,
                   std::vector<std::string>& warnings);

/// The first of the files that is an image.
std::optional<Image> first_image(const InputFiles& files);

}  // namespace samebit::validation
