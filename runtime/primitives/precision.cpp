#include "runtime/primitives/precision.hpp"

#include "kernels/half.hpp"

namespace samebit {

std::optional<Precision> precision_named(std::string_view name) {
  for (uint8_t number = 0; name_of(Precision{number}) != nullptr; ++number) {
    if (name == name_of(Precision{number})) return Precision{number};
  }
  return std::nullopt;
}

bool can_reduce_precision(const Primitive& primitive) {
  return !is_one_of<op::ShapeOf, op::Range, op::NonZero, op::NonMaxSuppression, op::Loop>(primitive);
}

bool is_data_read(const Layer& layer, size_t index) {
  if (!can_reduce_precision(layer.primitive)) return false;
  if (index == 0 || index >= layer.inputs.size()) return true;
  if (layer.as<op::DeformConv>()) return index != 2;
  if (layer.as<op::Scatter>()) return index == 2;
  return is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Concat, op::Merge>(layer.primitive);
}

bool has_half_math(const Primitive& primitive) {
  return is_one_of<op::Elementwise, op::Conv, op::ConvTranspose, op::MatMul>(primitive);
}

int half_block(const Layer& layer) {
  const auto* conv = layer.as<op::Conv>();
  const bool has_chains = conv ? conv->algorithm == op::Algorithm::Direct
                               : is_one_of<op::ConvTranspose, op::MatMul>(layer.primitive);
  return computes_in_halves(layer.precision) && has_chains ? layer.block : 0;
}

ExpressionMath expression_math(const Layer& layer) {
  if (layer.half_totals) return ExpressionMath::kHalf;
  const bool rounds = computes_in_halves(layer.precision) && layer.as<op::Elementwise>();
  return rounds ? ExpressionMath::kRounded : ExpressionMath::kFloat32;
}

ConvBlocks ConvBlocks::of(int length, int64_t row_taps, int64_t depth, bool transposed) {
  const int64_t row_terms = row_taps * depth;
  if (transposed || row_terms == 0 || (depth > 1 && row_terms > length)) return {1, length};
  return {std::max<int64_t>(length / row_terms, 1) * row_taps, depth};
}

Tensor rounded_to_half(const Tensor& tensor) {
  if (!tensor || (tensor.type != DataType::kFloat32 && tensor.type != DataType::kFloat16)) return tensor;
  Tensor rounded = Tensor::zeros(DataType::kFloat32, tensor.shape);
  const int64_t count = tensor.count();
  float* to = rounded.as<float>();
  if (tensor.type == DataType::kFloat16) {
    std::transform(tensor.as<Half>(), tensor.as<Half>() + count, to, [](Half x) { return to_float(x); });
  } else {
    const float* from = tensor.as<float>();
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = round_to_half(from[i]);
  }
  return rounded;
}

Tensor narrowed_to_half(const Tensor& tensor) {
  Tensor narrow = Tensor::zeros(DataType::kFloat16, tensor.shape);
  std::transform(tensor.as<float>(), tensor.as<float>() + tensor.count(), narrow.as<Half>(),
                 [](float x) { return to_half(x); });
  return narrow;
}

}  // namespace samebit
