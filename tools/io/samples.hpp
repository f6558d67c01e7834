#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "samebit/frame.hpp"

namespace samebit {

/// The visible entries of a folder, in the order of their names, with numbers in them taken by value.
std::vector<std::string> list_folder(const std::string& folder);

/// Sorts the arguments of `--input [NAME=]FILE` into those of each sample, without reading the files.
///
/// A folder stands for its tensor and image files, in that order. A .npz file without NAME is
/// a sample by itself, and other files without one fill the remaining inputs in turn. The n-th file of a
/// NAME belongs to the n-th sample; if it is the only one, to all.
std::vector<std::vector<std::string>> split_into_samples(std::span<const TensorInfo> inputs,
                                                         const std::vector<std::string>& arguments);

/// `load_inputs`, for a sample that must have every input.
std::vector<Tensor> load_sample(std::span<const TensorInfo> inputs, const std::vector<std::string>& arguments,
                                std::vector<std::string>& warnings, const FrameOptions& images,
                                std::map<std::string, Mapping>* mappings = nullptr);

}  // namespace samebit
