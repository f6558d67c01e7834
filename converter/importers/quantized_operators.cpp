// The operators that take and give bytes. Most are imported as what they stand for: DequantizeLinear, a
// standard operator and QuantizeLinear. The graph passes then treat both ways to write a model alike.

#include "converter/builder/window.hpp"
#include "converter/importers/convolution.hpp"
#include "converter/importers/quantization.hpp"
#include "converter/importers/table.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// A tensor of bytes among a node's inputs, which its scale and its zero point follow.
Ref dequantized_input(Node& node, int index, int64_t axis = 1) {
  return dequantize(node.input(index), node.input(index + 1), node.optional_input(index + 2), {axis},
                    DataType::kFloat32);
}

/// The node's inputs from `index` on are the result's scale and zero point. Without the second, the result
/// has the type of `like`.
void set_quantized_output(Node& node, Ref result, int index, Ref like) {
  const Ref zero = node.optional_input(index + 1);
  node.set_output(
      quantize(result, node.input(index), zero, {}, DataType::kFloat32, (zero ? zero : like).type()));
}

/// What a standard operator makes of these inputs, with the node's attributes.
Ref apply_standard(Node& node, std::string_view type, const std::vector<Ref>& inputs) {
  return node.import_as(find_importer("", type)->import, inputs);
}

/// An int32 bias counts steps of the two factors' scales.
Ref dequantized_bias(Ref bias, Ref input_scale, Ref weight_scale) {
  return bias ? Ref(cast(bias, DataType::kFloat32) * Ref(reshape(input_scale, {}) * weight_scale)) : bias;
}

void import_qlinear_conv(Node& node) {
  read_auto_pad(node);  // So that a bad value is reported even if an input is missing.
  const Ref bias = dequantized_bias(node.optional_input(8), node.input(1), node.input(4));
  const Ref x = dequantized_input(node, 0);
  set_quantized_output(node, apply_standard(node, "Conv", {x, dequantized_input(node, 3, 0), bias}), 6,
                       node.input(0));
}

/// The parameters of a left matrix may be by row, and those of a right one by column.
Ref dequantized_matrix(Ref bytes, Ref scale, Ref zero, bool is_left) {
  const auto by_row = [&](Ref parameter) {
    return is_left && parameter && parameter.rank() == 1 && parameter.count() != 1 ? append_axes(parameter, 1)
                                                                                   : parameter;
  };
  return dequantize(bytes, by_row(scale), by_row(zero), {.broadcasts = true}, DataType::kFloat32);
}

void import_qlinear_matmul(Node& node) {
  const Ref a = dequantized_matrix(node.input(0), node.input(1), node.input(2), true);
  const Ref b = dequantized_matrix(node.input(3), node.input(4), node.input(5), false);
  set_quantized_output(node, apply_standard(node, "MatMul", {a, b}), 6, node.input(0));
}

void import_qgemm(Node& node) {
  const Ref bias = dequantized_bias(node.optional_input(6), node.input(1), node.input(4));
  const Ref a = dequantized_input(node, 0);
  const Ref b = dequantized_input(node, 3, node.flag("transB") ? 0 : 1);
  // Its alpha scales the bias too.
  const float alpha = node.number("alpha", 1);
  const Ref result = apply_standard(node, "Gemm", {a, b, bias && alpha != 1 ? Ref(bias * alpha) : bias});
  node.optional_input(7) ? set_quantized_output(node, result, 7, node.input(0)) : node.set_output(result);
}

/// An operator whose inputs are so many tensors of bytes, each with its parameters, and then the result's.
void import_qlinear(Node& node, std::string_view type, int tensors) {
  std::vector<Ref> inputs(tensors);
  for (int i = 0; i < tensors; ++i) inputs[i] = dequantized_input(node, 3 * i);
  set_quantized_output(node, apply_standard(node, type, inputs), 3 * tensors, node.input(0));
}

void import_qlinear_pool(Node& node, std::string_view type) {
  if (!node.flag("channels_last")) return import_qlinear(node, type, 1);
  const Ref x = dequantized_input(node, 0);
  Axes order = axis_range(0, x.rank() - 1), back = axis_range(0, x.rank());
  order.insert(order.begin() + std::min(x.rank() - 1, 1), x.rank() - 1);
  for (int axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  set_quantized_output(node, transpose(apply_standard(node, type, {transpose(x, order)}), back), 3,
                       node.input(0));
}

void import_qlinear_softmax(Node& node) {
  const Ref x = dequantized_input(node, 0);
  const int64_t axis = node.integer("axis", -1);
  // Before opset 13, a softmax took all axes from this one on as one.
  const bool flattens = node.integer("opset") < 13;
  const Ref result = add_layer(op::Softmax{.axis = flattens ? 1 : axis}, {flattens ? flatten(x, axis) : x});
  set_quantized_output(node, flattens ? reshape(result, {shape_of(x)}) : result, 3, node.input(0));
}

void import_qlinear_concat(Node& node) {
  std::vector<Ref> pieces;
  for (int index = 2; index < node.input_count(); index += 3)
    pieces.push_back(dequantized_input(node, index));
  set_quantized_output(node, apply_standard(node, "Concat", pieces), 0, node.input(2));
}

void import_qlinear_where(Node& node) {
  const Ref a = dequantized_input(node, 1);
  set_quantized_output(node, apply_standard(node, "Where", {node.input(0), a, dequantized_input(node, 4)}), 7,
                       node.input(1));
}

/// The exact int32 sums of a Conv or a MatMul.
Ref integer_product(Primitive primitive, Ref x, Ref weights, Ref x_zero, Ref weight_zero) {
  const auto as_list = [](Ref zero) { return zero && zero.rank() > 1 ? reshape(zero, {-1}) : zero; };
  const Layer layer{
      .primitive = std::move(primitive),
      .inputs = {x.id, weights.id, kAbsent, kAbsent, as_list(x_zero).id, as_list(weight_zero).id},
      .precision = Precision::kInt8};
  return x.builder->add(layer).front();
}

void import_conv_integer(Node& node) {
  const op::Conv conv = read_conv(node);
  node.set_output(
      integer_product(conv, node.input(0), node.input(1), node.optional_input(2), node.optional_input(3)));
}

Ref integer_matmul(Node& node, Ref a, Ref b, Ref a_zero, Ref b_zero) {
  const bool are_matrices = a.ranked() && a.rank() >= 2 && b.ranked() && b.rank() >= 2;
  if (are_matrices && b.extent(-2) != kDynamic && b.extent(-2) <= kMostInt8Terms &&
      (!a_zero || a_zero.count() == 1) && (!b_zero || b_zero.rank() <= 1))
    return integer_product(op::MatMul{}, a, b, a_zero, b_zero);
  const auto centered = [](Ref x, Ref zero) {
    return zero ? Ref(cast(x, DataType::kInt32) - cast(zero, DataType::kInt32))
                : Ref(cast(x, DataType::kInt32));
  };
  const bool is_by_row = a_zero && a_zero.rank() == 1 && a_zero.count() != 1;
  const Ref left = centered(a, is_by_row ? append_axes(a_zero, 1) : a_zero);
  return apply_standard(node, "MatMul", {left, centered(b, b_zero)});
}

void import_matmul_integer(Node& node) {
  node.set_output(
      integer_matmul(node, node.input(0), node.input(1), node.optional_input(2), node.optional_input(3)));
}

void set_scaled_sums(Node& node, Ref sums, Ref a_scale, Ref b_scale, Ref bias) {
  const Ref floats = cast(sums, DataType::kFloat32);
  const Formula scaled = floats * Ref(a_scale * b_scale);
  node.set_output(bias ? scaled + bias : scaled);
}

void import_matmul_integer_to_float(Node& node) {
  const Ref sums =
      integer_matmul(node, node.input(0), node.input(1), node.optional_input(4), node.optional_input(5));
  set_scaled_sums(node, sums, node.input(2), node.input(3), node.optional_input(6));
}

void import_dynamic_quantize_matmul(Node& node) {
  const auto [a, scale, zero] = quantize_dynamically(node.input(0));
  const Ref sums = integer_matmul(node, a, node.input(1), zero, node.optional_input(3));
  set_scaled_sums(node, sums, scale, node.input(2), node.optional_input(4));
}

constexpr std::string_view kMicrosoft = "com.microsoft";
constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

constexpr Importer kQuantizedOperatorImporters[] = {
    {"ConvInteger", 10, kConvAttributes, import_conv_integer, "A dot product has at most 33,025 terms."},
    {"MatMulInteger", 10, "", import_matmul_integer},
    {"QLinearConv", 10, kConvAttributes, import_qlinear_conv},
    {"QLinearMatMul", 10, "", import_qlinear_matmul},
    {"DynamicQuantizeMatMul", 1, "", import_dynamic_quantize_matmul, "", kMicrosoft},
    {"MatMulIntegerToFloat", 1, "", import_matmul_integer_to_float, "", kMicrosoft},
    {"QGemm", 1, "alpha transA transB", import_qgemm, "", kMicrosoft},
    {"QLinearAdd", 1, "", [](Node& node) { import_qlinear(node, "Add", 2); }, "", kMicrosoft},
    {"QLinearAveragePool", 1, "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     [](Node& node) { import_qlinear_pool(node, "AveragePool"); }, "", kMicrosoft},
    {"QLinearConcat", 1, "axis", import_qlinear_concat, "", kMicrosoft},
    {"QLinearGlobalAveragePool", 1, "channels_last",
     [](Node& node) { import_qlinear_pool(node, "GlobalAveragePool"); }, "", kMicrosoft},
    {"QLinearLeakyRelu", 1, "alpha", [](Node& node) { import_qlinear(node, "LeakyRelu", 1); }, "",
     kMicrosoft},
    {"QLinearMul", 1, "", [](Node& node) { import_qlinear(node, "Mul", 2); }, "", kMicrosoft},
    {"QLinearSigmoid", 1, "", [](Node& node) { import_qlinear(node, "Sigmoid", 1); }, "", kMicrosoft},
    {"QLinearSoftmax", 1, "axis opset", import_qlinear_softmax, "", kMicrosoft},
    {"QLinearWhere", 1, "", import_qlinear_where, "", kMicrosoft},
};

}  // namespace

Family quantized_operators() { return kQuantizedOperatorImporters; }

}  // namespace samebit::importers
