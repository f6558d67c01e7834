#pragma once

#include "tools/calibrate/input_scales.hpp"

namespace samebit::calibration {

/// Sets `scale` and `weights` for a layer whose input's scales are chosen. Those scales go into the weights.
void round_weights(const Filters& filters, const TermProducts& products, LayerCalibration& layer);

}  // namespace samebit::calibration
