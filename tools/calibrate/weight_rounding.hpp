#pragma once

#include "converter/options/calibration.hpp"
#include "tools/calibrate/statistics.hpp"

namespace samebit::calibration {

/// Sets `scale` and `weights` for a layer whose input's scales are chosen. Those scales go into the weights.
void round_weights(const Layer& product, const Tensor& weights, const TermProducts& products,
                   LayerCalibration& layer);

}  // namespace samebit::calibration
