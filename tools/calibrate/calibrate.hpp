#pragma once

#include "converter/options/conversion.hpp"
#include "tools/runner/sample_set.hpp"
#include "tools/text/progress.hpp"

/// Chooses the scales and the weights of int8 layers from samples. docs/reference/int8.md describes how. The
/// result depends only on the samples and their order.
namespace samebit::calibration {

struct Request {
  const SampleSet& samples;
  std::span<const size_t> taken;  ///< The samples to use.
  int threads = 0;
  Progress progress;
};

/// Leaves out the layers that no sample gives finite inputs.
Calibration calibrate(const Graph& graph, std::span<const Int8Candidate> layers, const Request& request,
                      std::vector<std::string>& warnings);

/// For `ConvertOptions::calibrator`. It is null if there are no files.
Calibrator calibrator_for(const InputFiles& files, const FrameOptions& images, const Progress& progress);

}  // namespace samebit::calibration
