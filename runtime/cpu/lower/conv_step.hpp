#pragma once

#include "runtime/cpu/lower/epilogue.hpp"
#include "runtime/cpu/lower/window.hpp"

/// What the lowerings of convolutions share.
namespace samebit::cpu {

/// Whether the kernels can take the layer: they need float32 images, and weights and a bias that are known
/// now.
bool fits_conv_kernels(const Lowering& lowering);
/// Empty outside fp16-math.
kernels::Blocks blocks_of(const Layer& layer, int64_t row_taps, int64_t depth);
/// For `Conv::widens_panels`.
bool pays_to_widen_panels(const kernels::Conv& conv);

/// A convolution's step, with its ports and its epilogue but not yet its kernel.
struct ConvStep {
  FusedEpilogue fused;
  View result;
  Step step;
  bool adds;

  ConvStep(Lowering& lowering, const char* kernel, const View& input, Access access);
  /// Adds the step to the plan, and returns the result.
  View finish(Lowering& lowering, int64_t packed_floats_per_pixel);
};

/// A Conv for the kernels, with all that it points to.
struct DenseConv {
  kernels::Conv conv;
  std::optional<kernels::ThinConv> thin;
  std::shared_ptr<const PackedWeights> weights;
  std::shared_ptr<const void> epilogue_owner;
  Tensor zeros;

  /// Its channels are those of `pixels` neighbouring pixels of the result.
  DenseConv(const Lowering& lowering, const kernels::Axis& y, const kernels::Axis& x, int64_t depth,
            std::shared_ptr<const PackedWeights> packed, const ConvStep& setup, int64_t pixels = 1);
  size_t scratch_bytes() const;
  void run(const kernels::Kernels& kernels, const kernels::ConvImages& images, Range rows,
           const Work& work) const;
};

/// `input` is channels-last, and each group has one channel of it.
View lower_depthwise(Lowering& lowering, const Window& window, View input, const Tensor& weights);

}  // namespace samebit::cpu
