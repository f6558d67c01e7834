#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/platform/atomic_file.hpp"
#include "samebit/tensor.hpp"

/// The .npy files of a run's outputs.
namespace samebit {

/// A file in `folder` for each output, named after it as far as a file system allows.
std::vector<std::string> output_paths(const std::string& folder, std::span<const TensorInfo> outputs);

/// The files appear when they are committed.
std::vector<AtomicFile> write_outputs(const std::vector<std::string>& paths,
                                      std::span<const TensorView> outputs);

}  // namespace samebit
