#include <algorithm>
#include <cmath>

#include "converter/passes/editing/layers.hpp"
#include "converter/passes/editing/quantization.hpp"
#include "converter/passes/passes.hpp"

namespace samebit::passes {
namespace {

/// Constant bytes, with a scale and zero points of their rank.
struct QuantizedWeights {
  Tensor bytes, scale, zero;
};

/// They may have been transposed since, as Gemm's are.
std::optional<QuantizedWeights> quantized_weights(const Editor& editor, ValueId value) {
  const Layer* source = editor.producer(value);
  const auto* transpose = plain<op::Transpose>(source);
  const std::optional<Dequantizer> found =
      as_dequantizer(editor, transpose ? editor.producer(source->inputs[0]) : source);
  if (!found || !editor.constant(found->bytes) || editor.constant(found->bytes)->count() == 0)
    return std::nullopt;
  QuantizedWeights weights{*editor.constant(found->bytes), found->scale, found->zero};
  const int rank = weights.bytes.shape.rank();
  for (Tensor* tensor : {&weights.bytes, &weights.scale, &weights.zero}) {
    tensor->shape = with_rank(tensor->shape, rank);
    if (transpose) *tensor = evaluate_primitive(*transpose, {*tensor});
  }
  return weights;
}

/// The parameter as a list of one element, or of one for each output channel. Null if it varies otherwise.
Tensor by_output_channel(const Layer& layer, const WeightLayout& layout, Tensor parameter) {
  const int axis = layer.as<op::Conv>() ? 0 : channel_axis_of(layer.primitive, parameter.shape.rank());
  if (parameter.count() != parameter.shape[axis]) return {};
  parameter.shape = {parameter.count()};
  if (parameter.count() == 1 || parameter.count() == layout.outputs()) return parameter;
  return evaluate_primitive(op::Concat(), std::vector(layout.groups, parameter));
}

bool is_all_zero(const Tensor& bytes) {
  return std::count(bytes.as<uint8_t>(), bytes.as<uint8_t>() + bytes.count(), 0) == bytes.count();
}

void make_product_int8(Editor& editor, const Layer& layer) {
  const Layer* source = editor.producer(layer.inputs[0]);
  const std::optional<Dequantizer> data = as_dequantizer(editor, source);
  const std::optional<ByteScale> data_scale = data ? data->for_whole_tensor() : std::nullopt;
  const std::optional<QuantizedWeights> weights = quantized_weights(editor, layer.inputs[1]);
  if (!data_scale || !weights || editor.is_static(layer.inputs[0])) return;
  const ValueId bias = optional_input(layer, Int8Inputs::kBias);
  if (bias != kAbsent && !editor.is_static(bias)) return;
  const WeightLayout layout(layer.primitive, weights->bytes.shape);
  const Tensor weight_scale = by_output_channel(layer, layout, weights->scale);
  Tensor weight_zero = by_output_channel(layer, layout, weights->zero);
  const bool is_one_matrix = weights->bytes.count() == layout.outputs() * layout.terms();
  if (!weight_scale || !weight_zero || !is_one_matrix || layout.terms() > kMostInt8Terms) return;

  const Tensor scale = weight_scale.clone();
  for (float& factor : std::span(scale.as<float>(), scale.count())) factor *= data_scale->scale;
  const auto unless_zero = [&](Tensor zero) {
    zero.shape = {zero.count()};
    return is_all_zero(zero) ? kAbsent : editor.add_constant(zero);
  };
  Layer exact = layer;
  exact.precision = Precision::kInt8;
  exact.inputs = {data->bytes,
                  editor.add_constant(weights->bytes),
                  bias,
                  editor.add_constant(scale),
                  unless_zero(data->zero),
                  unless_zero(weight_zero)};
  if (auto* conv = exact.as<op::Conv>()) conv->algorithm = op::Algorithm::Direct;
  add_origins(exact, *source);
  editor.rewrite(layer, std::move(exact));
}

/// The int32 sums of a ConvInteger or MatMulInteger, cast to float32, are that layer's result at a scale
/// of 1.
void absorb_cast(Editor& editor, const Layer& layer) {
  const Layer* sums = editor.producer(layer.inputs[0]);
  const Expression cast{{Opcode::kInput, DataType::kInt32}, {Opcode::kCast, DataType::kFloat32}};
  if (!sums || !computes_in_integers(sums->precision) || !sums->expression.empty() ||
      layer.expression != cast || !editor.has_one_reader(layer.inputs[0]))
    return;
  Layer scaled = *sums;
  scaled.inputs.resize(Int8Inputs::kCount, kAbsent);
  scaled.inputs[Int8Inputs::kScale] = editor.add_constant(Tensor::scalar(1.0F));
  add_origins(scaled, layer);
  editor.rewrite(layer, std::move(scaled));
}

}  // namespace

/// A Conv, ConvTranspose or MatMul of dequantized bytes and dequantized weights becomes an int8 layer.
void recognize_int8_products(Editor& editor) {
  if (!editor.keeps_integers()) return;
  editor.for_each_layer([&](const Layer& layer) {
    if (layer.as<op::Elementwise>() && layer.operands.empty()) absorb_cast(editor, layer);
    if (has_dot_products(layer.primitive) && !is_reduced(layer.precision) && !editor.must_be_float(layer))
      make_product_int8(editor, layer);
  });
}

}  // namespace samebit::passes
