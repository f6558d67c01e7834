#pragma once

#include "converter/options/calibration.hpp"
#include "tools/calibrate/statistics.hpp"

namespace samebit::calibration {

/// The float32 weights of a layer.
struct Filters {
  WeightLayout layout;
  const float* weights;
};

/// Chooses how a tensor is rounded to bytes, for all the layers that read it. It sets `input_factor` and
/// `input_zero`, with an element for each channel.
LayerCalibration choose_input_scales(const TensorStatistics& tensor, std::span<const Filters> readers);

}  // namespace samebit::calibration
