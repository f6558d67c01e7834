#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

Arrays cast(const Call& call, DataType type) {
  const bool is_from_float = is_float(call[0].type);
  Array y = call[0];
  y.type = type;
  if (is_integer(type)) return only(is_from_float ? truncated(std::move(y)) : wrapped(std::move(y)));
  for (Number& x : y.numbers) {
    if (type == DataType::kBool) {
      x = truth(x.value != 0, is_near_tie(x, {}));
    } else if (std::abs(x.value) > 2048 || x.value != std::floor(x.value)) {
      x = (type == DataType::kFloat16 ? Rounding::half_storage() : call.rounding).round(x);
    }
  }
  return only(std::move(y));
}

/// A scale or a zero point, shaped to broadcast against the input: one for all, for each slice or for each
/// block.
Array quantization_parameter(const Call& call, size_t input) {
  if (!call.optional(input)) return Array(DataType::kUint8, {});
  const Array& parameter = call[input];
  if (parameter.count() == 1) return reshaped(parameter, {});
  const int axis = call.axis(1);
  const int64_t extent = call[0].shape[axis];
  const int64_t block = call.integer("block_size", 0);
  if (block <= 0) {
    Shape shape = Shape::filled(call[0].rank(), 1);
    shape[axis] = parameter.count();
    return reshaped(parameter, shape);
  }
  return along(parameter, axis, extent, [&](Line blocks, Out y) {
    require((extent - 1) / block < std::ssize(blocks), "there are too few blocks");
    for (int64_t i = 0; i < extent; ++i) y[i] = blocks[i / block];
  });
}

Arrays quantize(const Call& call) {
  const DataType type = call.optional(2) ? call[2].type : call.type("output_dtype", DataType::kUint8);
  const Bounds bounds = bounds_of(type);
  const bool is_in_halves = call.type("precision", call[1].type) == DataType::kFloat16;
  const Rounding operands = is_in_halves ? Rounding::half_storage() : Rounding();
  const Rounding& rounding = is_in_halves ? operands : call.rounding;
  Array y = combine(call[0], quantization_parameter(call, 1), [&](Number x, Number scale) {
    // The specification settles an exact tie.
    const double quotient = x.value / scale.value;
    const bool is_exact =
        !is_in_halves && x.slack + scale.slack == 0 && is_float32(x.value) && is_float32(quotient);
    if (is_exact || std::isinf(x.value)) return Number{quotient};
    return rounding.divide(operands.round(x), operands.round(scale));
  });
  y = combine(std::move(y), quantization_parameter(call, 2), [&](Number steps, Number zero) {
    return through(
        steps, [&](double x) { return std::clamp(std::nearbyint(x) + zero.value, bounds.low, bounds.high); });
  });
  y.type = type;
  return only(std::move(y));
}

Arrays dequantize(const Call& call) {
  Array y = combine(call[0], quantization_parameter(call, 2),
                    [](Number x, Number zero) { return Rounding().subtract(x, zero); });
  y.type = call.type("output_dtype", call[1].type);
  return only(combine(std::move(y), quantization_parameter(call, 1),
                      [&](Number steps, Number scale) { return call.rounding.multiply(steps, scale); }));
}

}  // namespace

void add_casts(Operators& operators) {
  operators["Cast"] = [](const Call& call) { return cast(call, call.type("to", call[0].type)); };
  operators["CastLike"] = [](const Call& call) { return cast(call, call[1].type); };
  operators["QuantizeLinear"] = quantize;
  operators["DequantizeLinear"] = dequantize;
}

}  // namespace samebit::float64
