#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "samebit/frame.hpp"
#include "tools/io/image.hpp"

namespace samebit {

/// Reads the files of `--input [NAME=]FILE`, telling their kinds by content. Returns one tensor for each of
/// `inputs`, null where none was given.
///
/// A tensor goes to the input that NAME names, or else to the one whose name it has in its file, or else
/// to the first that is still free. float64 is narrowed and a missing batch axis added, each with a warning.
/// Images are fitted as `images` says, and `mappings`, if given, gets an entry for each by its input's name.
std::vector<Tensor> load_inputs(std::span<const TensorInfo> inputs, const std::vector<std::string>& arguments,
                                std::vector<std::string>& warnings, const FrameOptions& images = {},
                                std::map<std::string, Mapping>* mappings = nullptr);

/// Reads a file that must be a PNG, JPEG or PPM image.
Image load_image(const std::string& path);

/// The input that `[NAME=]FILE` names, if any, and the file.
std::pair<std::optional<size_t>, std::string> split_input_argument(std::span<const TensorInfo> inputs,
                                                                   const std::string& argument);

/// The position of the input called `name`, where an empty name means the only one. Fails with near names.
size_t find_input(std::span<const TensorInfo> inputs, const std::string& name);

/// Whether `shape` has the rank and the fixed extents of `input`.
bool fits(const Shape& shape, const TensorInfo& input);

/// Such as "float32 [1, 3, ?, ?]".
std::string describe(const TensorInfo& info);

/// The views point into `tensors`.
std::vector<TensorView> views_of(const std::vector<Tensor>& tensors);

}  // namespace samebit
