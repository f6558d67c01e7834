#include "converter/builder/node.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

/// Shapes a scale or zero point to broadcast against x: per tensor, per axis, or per block along an axis.
Ref spread(Node& node, Ref parameter, Ref x) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  require(block >= 0, "block_size is ", block);
  if (parameter.rank() == 0) return parameter;
  if (parameter.count() == 1) return reshape(parameter, {});
  if (block > 0) return gather(parameter, count_to(extent_of(x, axis)) / block, axis);
  require(parameter.rank() == 1, "its scale and zero point have rank ", parameter.rank(),
          ", but it has no block_size");
  return append_axes(parameter, axes_after(x, axis));
}

/// The zero point in `type`, unless it is missing or a constant 0.
std::optional<Formula> zero_point(Node& node, Ref x, DataType type) {
  const Ref stored = node.optional_input(2);
  if (!stored) return std::nullopt;
  if (const std::optional<double> number = constant_number(stored)) {
    return *number == 0 ? std::nullopt : std::optional(Formula(*number, type));
  }
  return cast(spread(node, stored, x), type);
}

void import_dequantize_linear(Node& node) {
  const std::optional<DataType> given = node.element_type("output_dtype");
  const DataType declared = given.value_or(node.declared_type(1));
  const DataType type = computed_type(declared);
  const Ref x = node.input(0);
  Formula steps = cast(x, type);
  if (const auto zero = zero_point(node, x, type)) steps = steps - *zero;
  node.set_output(0, steps * cast(spread(node, node.input(1), x), type), declared);
}

void import_quantize_linear(Node& node) {
  // It bears only on 8-bit floats.
  node.ignore("saturate");
  const std::optional<DataType> given = node.element_type("output_dtype");
  const DataType precision = node.element_type("precision").value_or(DataType::kFloat32);
  const DataType result = node.optional_input(2) ? node.declared_type(2) : given.value_or(DataType::kUint8);
  require(given.value_or(result) == result, "output_dtype is not the type of its zero point, ", result);
  if (!is_integer(result) || size_of(result) > 2 || !is_float(precision)) {
    fail(ErrorCode::kUnsupported, "quantizing to ", result, " in ", precision, " is not supported");
  }
  const DataType type = computed_type(precision);
  const auto rounded = [&](const Formula& value) { return cast(cast(value, precision), type); };
  const Ref x = node.input(0);
  Formula steps = unary(Opcode::kRound, rounded(rounded(x) / rounded(spread(node, node.input(1), x))));
  if (const auto zero = zero_point(node, x, type)) steps = steps + *zero;
  const int levels = 1 << (8 * size_of(result));
  const int lowest = result >= DataType::kUint8 ? 0 : -levels / 2;
  node.set_output(cast(clamp(steps, lowest, lowest + levels - 1), result));
}

constexpr Importer kQuantizationImporters[] = {
    {"DequantizeLinear", 10, "axis block_size output_dtype", import_dequantize_linear,
     "What follows runs in float. Quantized weights stay quantized in the file."},
    {"QuantizeLinear", 10, "axis block_size output_dtype precision saturate", import_quantize_linear,
     "To 8- and 16-bit integers."},
};

}  // namespace

Family quantization() { return kQuantizationImporters; }

}  // namespace samebit::importers
