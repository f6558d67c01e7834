#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace samebit {

/// What samples decided for one int8 layer. It is all that is needed to quantize the layer again.
struct LayerCalibration {
  uint64_t source = 0;  ///< A hash of the float32 weights that it was made for.
  /// An input's byte is x * input_factor + input_zero, rounded. Each has one element, or one for each
  /// channel.
  std::vector<float> input_factor;
  std::vector<int8_t> input_zero;
  std::vector<float> scale;  ///< Of each output channel's sums.
  std::vector<int8_t> weights;
};

/// By `Int8Candidate::name`.
using Calibration = std::map<std::string, LayerCalibration>;

/// A layer of a float graph that is to become int8.
struct Int8Candidate {
  size_t layer;
  std::string name;  ///< Its first ONNX node's, with "#2" and so on where several layers have that.
};

}  // namespace samebit
