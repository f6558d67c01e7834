#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/io/load.hpp"

namespace samebit {

/// Sorts files into those of each sample, without reading them, so that any number of samples fit in memory.
///
/// A folder stands for its tensor and image files, in that order, and a video for its first frames. A .npz
/// file that names no input is a sample by itself, and other such files fill the remaining inputs that have
/// no `defaults` in turn. The n-th file for a named input belongs to the n-th sample; if it is the only one,
/// to all.
std::vector<InputFiles> split_into_samples(std::span<const TensorInfo> inputs, const InputFiles& all,
                                           std::span<const Tensor> defaults = {});

/// Fails if writing `target` would replace one of the files, or one in a folder among them.
void check_is_no_sample(const InputFiles& all, const std::string& target);

/// Such as "left=a.png, right=b.png".
std::string label_of(const InputFiles& sample);

/// `load_inputs`, for a sample that must have every input.
std::vector<Tensor> load_sample(std::span<const TensorInfo> inputs, const InputFiles& files,
                                std::vector<std::string>& warnings, const FrameOptions& images,
                                std::map<std::string, Mapping>* mappings = nullptr,
                                std::span<const Tensor> defaults = {});

}  // namespace samebit
