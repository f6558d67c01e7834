#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "samebit/frame.hpp"
#include "tools/io/data_file.hpp"
#include "tools/io/image.hpp"
#include "tools/io/model_inputs.hpp"

namespace samebit {

/// They tell which files of a folder to read, and how `run` takes a file.
inline constexpr std::array kTensorExtensions = {".npy", ".npz", ".pb"};
inline constexpr std::array kImageExtensions = {".png", ".jpg", ".jpeg", ".webp", ".ppm", ".pgm"};

/// A tensor or image file, or for `split_into_samples` a folder of them.
struct InputFile : DataFile {
  std::string input;                  ///< The name of the input that it is for. May be empty.
  std::shared_ptr<const void> owner;  ///< Of the contents, if the caller is not.
  std::string caveat;                 ///< A warning for whoever reads it.
};
using InputFiles = std::vector<InputFile>;

/// Reads the files, telling their kinds by content. Returns one tensor for each of
/// `inputs`, which where none was given is null, or its own of the `defaults` if there are any.
///
/// A tensor goes to the input that its InputFile names, or else to the one whose name it has in its file, or
/// else to the first that is still free. float64 is narrowed and a missing batch axis added, each with a
/// warning. Images are fitted as `images` says, and `mappings`, if given, gets an entry for each by its
/// input's name.
std::vector<Tensor> load_inputs(std::span<const TensorInfo> inputs, const InputFiles& files,
                                std::vector<std::string>& warnings, const FrameOptions& images = {},
                                std::map<std::string, Mapping>* mappings = nullptr,
                                std::span<const Tensor> defaults = {});

/// Reads a file that must be a PNG, JPEG, WebP or PPM image.
Image load_image(const DataFile& data);

/// For a float input that records no normalisation.
std::string raw_pixels_warning(const TensorInfo& input);

/// Makes a batch of one from an image, as the input's ImageFormat says. Where it has no normalisation, pixels
/// keep their levels, with a warning. Sets `mapping`, if given, to where the image lies in the tensor.
Tensor image_to_tensor(const Image& image, const TensorInfo& input, std::vector<std::string>& warnings,
                       const FrameOptions& options = {}, Mapping* mapping = nullptr);

}  // namespace samebit
