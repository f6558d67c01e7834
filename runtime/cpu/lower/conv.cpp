#include "kernels/pack.hpp"
#include "runtime/cpu/lower/general_conv.hpp"
#include "runtime/cpu/lower/int8_conv.hpp"

namespace samebit::cpu {
namespace {

/// In the panels of these kernels. Each packing of one layer has a `variant` of its own.
std::shared_ptr<const PackedWeights> packed_filters(Lowering& lowering, const kernels::Kernels& kernels,
                                                    const ConvLayer& layer, int64_t variant) {
  const ConvShape& shape = layer.shape;
  const int64_t depth = shape.depth;
  const int64_t taps = shape.y.taps * shape.x.taps;
  const auto pack = [&] {
    kernels::PanelLayout layout = kernels::lay_out_panels(kernels, shape.groups, taps, depth, shape.channels);
    PackedWeights result(std::move(layout.panels), layout.floats);
    for (const kernels::Panel& panel : result.panels) {
      kernels::pack_filters(kernels, panel, result.data(),
                            layer.weights.as<float>() + panel.output_channel * depth * taps, depth, taps);
    }
    return result;
  };
  return lowering.packed(lowering.input(1), variant, pack, lowering.weight_format());
}

View lower_dense(Lowering& lowering, const ConvLayer& layer, bool thin) {
  const kernels::Kernels& kernels = lowering.product_kernels();
  const ConvShape& shape = layer.shape;
  const int64_t taps = shape.y.taps * shape.x.taps;
  const auto packed = packed_filters(lowering, kernels, layer, 0);
  const char* name = thin ? "thin conv" : taps == 1 ? "pointwise" : "conv";
  ConvStep setup(lowering, name, layer.input, layer.fused, thin ? Access::kConverts : Access::kFloats);
  const DenseConv dense(lowering, shape, thin, packed, layer.fused);
  if (thin) setup.step.min_rows = std::max(setup.step.min_rows, dense.thin->rows_at_once / 2);
  set_reach(setup.step, dense.conv.y);
  setup.step.parts = std::ssize(packed->panels);
  setup.step.weights = dense.weights->data();
  setup.step.weight_bytes = packed->bytes;
  setup.step.scratch_bytes = dense.scratch_bytes();
  setup.step.run = [dense, &kernels, adds = setup.adds](const Work& work) {
    dense.run(kernels, conv_images(work, adds), work.rows, work);
  };
  return setup.finish(lowering, packed->count() / (thin ? 3 : 1));
}

View lower_thin_conv(Lowering& lowering, const ConvLayer& layer) {
  return lower_dense(lowering, layer, true);
}
View lower_igemm(Lowering& lowering, const ConvLayer& layer) { return lower_dense(lowering, layer, false); }

View lower_sparse_gemm(Lowering& lowering, const ConvLayer& layer) {
  const kernels::Kernels& kernels = lowering.kernels();
  kernels::Kernels with_wide_panels = kernels;
  // Eight vectors leave more room in L1, and where they divide the channels they add no short panel.
  with_wide_panels.panel_vectors =
      divide_up(layer.shape.channels, kernels.lanes) % 8 == 0 ? 8 : kernels::SparseGemm::kMostVectors;
  const auto wide = packed_filters(lowering, with_wide_panels, layer, 1);
  const DenseConv dense(lowering, layer.shape, false, packed_filters(lowering, kernels, layer, 0),
                        layer.fused);
  const int64_t parts = std::ssize(dense.weights->panels);
  const kernels::SparseGemm sparse{wide->panels.data(), wide->panels.data() + wide->panels.size(),
                                   wide->data(), parts};

  ConvStep setup(lowering, "sparse pointwise", layer.input, layer.fused, Access::kFloats);
  setup.step.parts = parts;
  setup.step.weights = wide->data();
  setup.step.weight_bytes = wide->bytes;
  setup.step.scratch_bytes = kernels::SparseGemm::scratch_bytes(dense.conv);
  setup.step.run = [dense, sparse, wide, &kernels, adds = setup.adds](const Work& work) {
    const kernels::ConvImages images = conv_images(work, adds);
    if (work.parts.size() < sparse.dense_panels) return dense.run(kernels, images, work.rows, work);
    kernels.sparse_gemm(dense.conv, sparse, dense.weights->data(), images, work.rows, work.scratch);
  };
  return setup.finish(lowering, wide->count());
}

View lower_winograd(Lowering& lowering, const ConvLayer& layer) {
  using kernels::Winograd;
  const kernels::Kernels& kernels = lowering.kernels();
  const ConvShape& shape = layer.shape;
  const int64_t depth = shape.depth;
  const auto packed = lowering.packed(lowering.input(1), 0, [&] {
    kernels::PanelLayout layout =
        kernels::lay_out_panels(kernels, 1, Winograd::kPositions, depth, shape.channels);
    PackedWeights result(std::move(layout.panels), layout.floats);
    for (const kernels::Panel& panel : result.panels) {
      kernels::pack_winograd(kernels, panel, result.data(),
                             layer.weights.as<float>() + panel.output_channel * depth * 9, depth);
    }
    return result;
  });
  ConvStep setup(lowering, "winograd", layer.input, layer.fused, Access::kAny);
  const FusedEpilogue::Built built = layer.fused.build();
  const Tensor zeros = Tensor::zeros(DataType::kFloat32, {depth});
  const kernels::Conv conv{shape.y, shape.x, depth, packed->panels.data(), zeros.as<float>(), built.epilogue};

  const Winograd tiling = tile_winograd(lowering, setup.step, conv, packed->bytes);
  setup.step.parts = std::ssize(packed->panels);
  setup.step.run = [conv, tiling, packed, built, zeros, adds = setup.adds,
                    kernel = kernels.winograd](const Work& work) {
    kernel(conv, tiling, packed->data(), conv_images(work, adds), work.rows, work.parts,
           reinterpret_cast<float*>(work.scratch));
  };
  const int64_t transforms = 16 * (depth + shape.channels);
  return setup.finish(lowering, packed->count() / 16 + transforms);
}

/// Winograd has other bits than the direct sum, so the model's file says where it is used.
bool suits_winograd(const kernels::Kernels& /*kernels*/, const ConvShape& shape) {
  return shape.algorithm == op::Algorithm::Winograd;
}
/// Its second copy of the weights must be small, and must serve enough pixels to repay bringing it into L1.
bool suits_sparse_gemm(const kernels::Kernels& kernels, const ConvShape& shape) {
  constexpr int64_t kFewestTerms = 48, kFewestPixels = 48, kMostWeights = 256 << 10;
  return shape.groups == 1 && shape.y.is_pointwise() && shape.x.is_pointwise() &&
         divide_up(shape.channels, kernels.lanes) >= kernels::SparseGemm::kFewestVectors &&
         shape.depth >= kFewestTerms && shape.y.output * shape.x.output >= kFewestPixels &&
         shape.depth * shape.channels <= kMostWeights && shape.may_skip_zeros();
}
bool suits_igemm(const kernels::Kernels& /*kernels*/, const ConvShape& /*shape*/) { return true; }

}  // namespace

View lower(Lowering& lowering, const op::Conv& conv) {
  const Window window = window_of(conv, lowering.input_fact(0).shape, lowering.input_fact(1).shape);
  const Shape no_padding = Shape::filled(window.input.rank(), 0);
  const bool is_padded = window.pad_begin != no_padding || window.pad_end != no_padding;
  if (!fits_conv_kernels(lowering) || (is_padded && !lowering.has_finite_weights())) {
    const GeneralConv general{window, conv.groups};
    if (!is_built("general_conv") || conv.algorithm != op::Algorithm::Direct ||
        !fits_general_conv(lowering, general))
      return {};
    // Computed filters usually make masks, which leave the model as planes, and outnumber their inputs.
    const Shape& filters = lowering.input_fact(1).shape;
    const bool makes_masks = filters.part(2, filters.rank()) == Shape{1, 1} && filters[0] > filters[1] &&
                             conv.groups == 1 && !is_padded && window.stride == Shape{1, 1} &&
                             lowering.input(2) == kAbsent && !lowering.constant(lowering.input(0));
    if (makes_masks) return lower_conv_as_product(lowering);
    return lower_general_conv(lowering, general, lowering.view(lowering.input(0)));
  }
  const Tensor& weights = *lowering.constant(lowering.input(1));
  const bool is_int8 = computes_in_integers(lowering.layer().precision);
  if (is_int8 && !can_stage(window)) return {};

  const View input = lowering.contiguous(lowering.view(lowering.input(0)), 1);
  const FusedEpilogue fused(lowering, 1, lowering.constant(lowering.input(2)));
  const auto may_skip_zeros = [&] {
    return lowering.storage_of(input).is_rectified && lowering.weight_format() == Format::kFloat &&
           lowering.has_finite_weights();
  };
  const ConvShape shape{
      y_axis(window),       x_axis(window), conv.groups,   weights.shape[1], weights.shape[0] / conv.groups,
      bool(fused.addend()), conv.algorithm, may_skip_zeros};
  if (is_built("int8") && is_int8) return lower_int8_conv(lowering, {shape, input, weights, fused});
  const kernels::Kernels& kernels = lowering.product_kernels();
#define SAMEBIT_CONV_KERNEL(name, condition, parameters)               \
  if (is_built(#name) && kernels.name && suits_##name(kernels, shape)) \
    return lower_##name(lowering, {shape, input, weights, fused});
#include "kernels/list.hpp"
  __builtin_unreachable();
}

}  // namespace samebit::cpu
