#include "converter/importers/quantization.hpp"

#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

ParameterLayout read_parameter_layout(Node& node) {
  const ParameterLayout layout{node.integer("axis", 1), node.integer("block_size", 0)};
  require(layout.block >= 0, "block_size is ", layout.block);
  return layout;
}

/// Shapes a scale or zero point to broadcast against x: per tensor, per axis, or per block along an axis.
Ref spread(Ref parameter, Ref x, const ParameterLayout& layout) {
  if (parameter.rank() == 0) return parameter;
  if (parameter.count() == 1) return reshape(parameter, {});
  if (layout.broadcasts) return parameter;
  if (layout.block > 0)
    return gather(parameter, count_to(extent_of(x, layout.axis)) / layout.block, layout.axis);
  require(parameter.rank() == 1, "its scale and zero point have rank ", parameter.rank(),
          ", but it has no block_size");
  return append_axes(parameter, axes_after(x, layout.axis));
}

/// The zero point in `type`, unless it is missing or a constant 0.
std::optional<Formula> zero_point(Ref stored, Ref x, const ParameterLayout& layout, DataType type) {
  if (!stored) return std::nullopt;
  if (const std::optional<double> number = constant_number(stored)) {
    return *number == 0 ? std::nullopt : std::optional(Formula(*number, type));
  }
  return cast(spread(stored, x, layout), type);
}

void import_dequantize_linear(Node& node) {
  const std::optional<DataType> given = node.element_type("output_dtype");
  const ParameterLayout layout = read_parameter_layout(node);
  const DataType declared = given.value_or(node.declared_type(1));
  node.set_output(
      0, dequantize(node.input(0), node.input(1), node.optional_input(2), layout, computed_type(declared)),
      declared);
}

void import_quantize_linear(Node& node) {
  // It bears only on 8-bit floats.
  node.ignore("saturate");
  const std::optional<DataType> given = node.element_type("output_dtype");
  const DataType precision = node.element_type("precision").value_or(DataType::kFloat32);
  const ParameterLayout layout = read_parameter_layout(node);
  const DataType result = node.optional_input(2) ? node.declared_type(2) : given.value_or(DataType::kUint8);
  require(given.value_or(result) == result, "output_dtype is not the type of its zero point, ", result);
  node.set_output(quantize(node.input(0), node.input(1), node.optional_input(2), layout, precision, result));
}

void import_dynamic_quantize_linear(Node& node) {
  const std::array<Ref, 3> results = quantize_dynamically(node.input(0));
  for (int i = 0; i < 3; ++i) node.set_output(i, results[i]);
}

constexpr const char* kDequantizeNote =
    "Constant weights may be int4 or uint4. See [quantized models](../int8.md#models-that-others-quantized).";
constexpr const char* kQuantizeNote = "To 8- and 16-bit integers.";

constexpr Importer kQuantizationImporters[] = {
    {"DequantizeLinear", 10, "axis block_size output_dtype", import_dequantize_linear, kDequantizeNote},
    {"DequantizeLinear", 1, "axis", import_dequantize_linear, kDequantizeNote, "com.microsoft"},
    {"DynamicQuantizeLinear", 11, "", import_dynamic_quantize_linear,
     "A tensor of zeros gets a scale of 1, as in ONNX Runtime."},
    {"QuantizeLinear", 10, "axis block_size output_dtype precision saturate", import_quantize_linear,
     kQuantizeNote},
    {"QuantizeLinear", 1, "axis", import_quantize_linear, kQuantizeNote, "com.microsoft"},
};

}  // namespace

Ref dequantize(Ref x, Ref scale, Ref zero, const ParameterLayout& layout, DataType type) {
  Formula steps = cast(x, type);
  if (const auto offset = zero_point(zero, x, layout, type)) steps = steps - *offset;
  return steps * cast(spread(scale, x, layout), type);
}

Ref quantize(Ref x, Ref scale, Ref zero, const ParameterLayout& layout, DataType precision, DataType result) {
  if (!is_integer(result) || size_of(result) > 2 || !is_float(precision)) {
    fail(ErrorCode::kUnsupported, "quantizing to ", result, " in ", precision, " is not supported");
  }
  const DataType type = computed_type(precision);
  const auto rounded = [&](const Formula& value) { return cast(cast(value, precision), type); };
  Formula steps = unary(Opcode::kRound, rounded(rounded(x) / rounded(spread(scale, x, layout))));
  if (const auto offset = zero_point(zero, x, layout, type)) steps = steps + *offset;
  const int levels = 1 << (8 * size_of(result));
  const int lowest = result >= DataType::kUint8 ? 0 : -levels / 2;
  return cast(clamp(steps, lowest, lowest + levels - 1), result);
}

std::array<Ref, 3> quantize_dynamically(Ref x) {
  const Ref lowest = Formula(Opcode::kMin, {reduce(op::ReduceKind::Min, x, {}, false), 0});
  const Ref highest = maximum(reduce(op::ReduceKind::Max, x, {}, false), 0);
  const Ref scale = select(equal(highest, lowest), 1, (highest - lowest) / 255);
  const Ref zero = cast(unary(Opcode::kRound, clamp(0 - lowest / scale, 0, 255)), DataType::kUint8);
  return {quantize(x, scale, zero, {}, DataType::kFloat32, DataType::kUint8), scale, zero};
}

Family quantization() { return kQuantizationImporters; }

}  // namespace samebit::importers
