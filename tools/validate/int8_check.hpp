#pragma once

#include "tools/validate/blame.hpp"
#include "tools/validate/examination.hpp"

/// Tells the quantization error of a calibrated layer from a fault. Such a layer is right if three things
/// hold. It gives the bits of its definition. Its weights and zero points are the rounding of the ONNX
/// file's. And with the ONNX file's own weights and no rounding, it is a right fp32 layer, which the caller
/// judges as any other.
namespace samebit::validation {

struct Int8Check {
  std::vector<Tensor> unrounded;  ///< By ValueId: the values with those fp32 results.
  std::string obstacle;           ///< Why there are none.
  std::optional<Blame> fault;
  double clipped = 0;  ///< The share of the inputs that lie beyond their calibrated range.
};

/// Whether samebit quantized some of the graph's layers itself.
bool is_calibrated(const Graph& graph);

/// Nothing unless `layers` have a calibrated one. Their quantizers are apart, and `values` has their inputs.
std::optional<Int8Check> check_int8(const Subject& subject, const std::vector<int>& layers,
                                    const std::vector<Tensor>& values);

/// If ONNX Runtime's integer kernels can saturate on the layer, a sentence that says so. Otherwise it is
/// empty.
std::string saturation_in(const Graph& graph, const Layer& layer);

}  // namespace samebit::validation
