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
bool pays_to_widen_panels(const Lowering& lowering, const kernels::Conv& conv);

/// What the choice of a convolution's kernel depends on.
struct ConvShape {
  kernels::Axis y, x;
  int64_t groups;
  int64_t depth, channels;  ///< The inputs and the outputs of one group.
  bool adds;
  op::Algorithm algorithm = op::Algorithm::Direct;
  /// Whether the input is rectified, and the weights are finite and kept as floats. It may scan them.
  std::function<bool()> may_skip_zeros;
};

/// A Conv layer, as the `lower_NAME` of each convolution kernel takes it.
struct ConvLayer {
  ConvShape shape;
  const View& input;  ///< Channels-last.
  const Tensor& weights;
  const FusedEpilogue& fused;
};

/// Whether so few lanes would be busy across the channels that it pays to transpose the input.
bool suits_thin_conv(const kernels::Kernels& kernels, const ConvShape& shape);
bool suits_depthwise(const kernels::Kernels& kernels, const ConvShape& shape);
View lower_depthwise(Lowering& lowering, const ConvLayer& layer);
/// Chooses the groups of tiles, and gives the step their rows, their reach and their memory.
kernels::Winograd tile_winograd(const Lowering& lowering, Step& step, const kernels::Conv& conv,
                                size_t weight_bytes);

/// A convolution's step, with its ports but not yet its kernel.
struct ConvStep {
  View result;
  Step step;
  bool adds;

  ConvStep(Lowering& lowering, const char* kernel, const View& input, const FusedEpilogue& fused,
           Access access);
  /// Adds the step to the plan, and returns the result.
  View finish(Lowering& lowering, int64_t packed_floats_per_pixel);
};

/// A Conv for `igemm` or `thin_conv`, with all that it points to.
struct DenseConv {
  kernels::Conv conv;
  std::optional<kernels::ThinConv> thin;
  std::shared_ptr<const PackedWeights> weights;
  std::shared_ptr<const void> epilogue_owner;
  Tensor zeros;

  /// Its channels are those of `pixels` neighbouring pixels of the result.
  DenseConv(const Lowering& lowering, const ConvShape& shape, bool is_thin,
            std::shared_ptr<const PackedWeights> packed, const FusedEpilogue& fused, int64_t pixels = 1);
  size_t scratch_bytes() const;
  void run(const kernels::Kernels& kernels, const kernels::ConvImages& images, Range rows,
           const Work& work) const;
};

}  // namespace samebit::cpu
