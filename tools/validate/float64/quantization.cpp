#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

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
    // A kernel may add the zero point before it rounds, which loses the last bits of the steps.
    if (steps.slack > 0) steps.slack += 2 * call.rounding.sum_unit * (bounds.high - bounds.low);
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

/// Another operator, with the node's attributes and other inputs. Its peak and rounding are the call's.
Array apply(const Call& call, const std::string& type, std::vector<const Array*> inputs,
            const onnx::Node* attributes = nullptr) {
  onnx::Node node = attributes ? *attributes : call.node;
  node.type = type;
  return all_operators().at(type)({node, 13, std::move(inputs), call.rounding, call.peak})[0];
}

onnx::Node with_axis(int64_t axis) {
  onnx::Node node;
  onnx::Attribute& attribute = node.attributes.emplace_back();
  attribute.name = "axis";
  attribute.integer = axis;
  return node;
}

/// The input at `index`, which its scale and zero point follow. A list of those runs along `axis`.
Array dequantized(const Call& call, size_t index, int64_t axis = 1) {
  const onnx::Node along_axis = with_axis(axis);
  return apply(call, "DequantizeLinear", {&call[index], &call[index + 1], call.optional(index + 2)},
               &along_axis);
}

/// By the scale at `index` and the zero point after it, or else a 0 like the input at `like`.
Arrays quantized(const Call& call, const Array& x, size_t index, size_t like = 0) {
  const Array zero = call.optional(index + 1) ? call[index + 1] : Array(call[like].type, {});
  const onnx::Node plain;
  return only(apply(call, "QuantizeLinear", {&x, &call[index], &zero}, &plain));
}

Array in_float32(Array x) {
  x.type = DataType::kFloat32;
  return x;
}

Array product_of(const Call& call, Array a, const Array& b) {
  return combine(in_float32(std::move(a)), b,
                 [&](Number x, Number y) { return call.rounding.multiply(x, y); });
}

/// Whole numbers, whose sums of products are exact.
Array minus_zero_point(const Array& x, const Array* zero) {
  return zero ? combine(x, *zero, [](Number a, Number b) { return Rounding().subtract(a, b); }) : x;
}

/// A list of a left matrix's parameters is by row.
std::optional<Array> by_row(const Array* parameter) {
  if (!parameter) return std::nullopt;
  return parameter->rank() == 1 && parameter->count() != 1 ? reshaped(*parameter, {parameter->count(), 1})
                                                           : *parameter;
}

const Array* address_of(const std::optional<Array>& array) { return array ? &*array : nullptr; }

Array integer_matmul(const Array& a, const Array& b, const Array* a_zero, const Array* b_zero) {
  Array sums = matmul({}, minus_zero_point(a, address_of(by_row(a_zero))), minus_zero_point(b, b_zero));
  sums.type = DataType::kInt32;
  return wrapped(std::move(sums));
}

Arrays conv_integer(const Call& call) {
  std::optional<Array> weight_zero;
  if (call.optional(3)) {
    Shape shape = Shape::filled(call[1].rank(), 1);
    shape[0] = call[3].count();
    weight_zero = reshaped(call[3], shape);
  }
  const Array x = minus_zero_point(call[0], call.optional(2)),
              weights = minus_zero_point(call[1], address_of(weight_zero));
  Array sums = apply({call.node, call.opset, {}, {}, call.peak}, "Conv", {&x, &weights});
  sums.type = DataType::kInt32;
  return only(std::move(sums));
}

/// The int32 input at `index` counts steps of the first two tensors' scales.
std::optional<Array> dequantized_bias(const Call& call, size_t index) {
  if (!call.optional(index)) return std::nullopt;
  return product_of(call, product_of(call, call[index], reshaped(call[1], {})), call[4]);
}

Arrays qlinear_conv(const Call& call) {
  const Array x = dequantized(call, 0), weights = dequantized(call, 3, 0);
  return quantized(call, apply(call, "Conv", {&x, &weights, address_of(dequantized_bias(call, 8))}), 6);
}

Arrays qlinear_matmul(const Call& call) {
  const Array a = product_of(call, minus_zero_point(call[0], address_of(by_row(&call[2]))),
                             by_row(&call[1]).value_or(call[1]));
  const Array b = product_of(call, minus_zero_point(call[3], &call[5]), call[4]);
  return quantized(call, matmul(call.rounding, a, b), 6);
}

Arrays qgemm(const Call& call) {
  const Array a = dequantized(call, 0), b = dequantized(call, 3, call.integer("transB", 0) != 0 ? 0 : 1);
  std::optional<Array> bias = dequantized_bias(call, 6);
  for (size_t i = 0; bias && i < bias->numbers.size(); ++i)
    bias->numbers[i] = call.rounding.multiply(bias->numbers[i], {call.real("alpha", 1)});
  Array y = apply(call, "Gemm", {&a, &b, address_of(bias)});
  return call.optional(7) ? quantized(call, y, 7) : only(std::move(y));
}

/// So many tensors of bytes from `first` on, each with its parameters, go through a standard operator.
Array apply_to_bytes(const Call& call, const std::string& type, size_t first, size_t tensors,
                     const Array* before = nullptr) {
  Arrays floats;
  for (size_t i = 0; i < tensors; ++i) floats.push_back(dequantized(call, first + 3 * i));
  std::vector<const Array*> inputs(before ? 1 : 0, before);
  for (const Array& array : floats) inputs.push_back(&array);
  return apply(call, type, inputs);
}

Arrays qlinear_pool(const Call& call, const std::string& type) {
  const Array x = dequantized(call, 0);
  const bool is_last = call.integer("channels_last", 0) != 0;
  Shape order, back;
  for (int axis = 0; axis < x.rank(); ++axis) {
    order.push_back(!is_last || axis == 0 ? axis : axis == 1 ? x.rank() - 1 : axis - 1);
    back.push_back(!is_last || axis == 0 ? axis : axis == x.rank() - 1 ? 1 : axis + 1);
  }
  const Array planes = transposed(x, order);
  return quantized(call, transposed(apply(call, type, {&planes}), back), 3);
}

Arrays qlinear_softmax(const Call& call) {
  const Array x = dequantized(call, 0);
  onnx::Node node = with_axis(call.integer("axis", -1));
  node.type = "Softmax";
  return quantized(
      call,
      all_operators().at("Softmax")({node, call.integer("opset", 13), {&x}, call.rounding, call.peak})[0], 3);
}

Arrays quantize_dynamically(const Call& call) {
  Number lowest, highest;
  for (const Number& x : call[0].numbers) {
    lowest = smaller(lowest, x);
    highest = larger(highest, x);
  }
  Array scale(DataType::kFloat32, {}), zero(DataType::kUint8, {});
  scale.numbers[0] = highest.value == lowest.value
                         ? Number{1}
                         : call.rounding.divide(call.rounding.subtract(highest, lowest), {255});
  zero.numbers[0] = through(call.rounding.divide({-lowest.value, lowest.slack}, scale.numbers[0]),
                            [](double steps) { return std::nearbyint(std::clamp(steps, 0.0, 255.0)); });
  const onnx::Node plain;
  Array bytes = apply(call, "QuantizeLinear", {&call[0], &scale, &zero}, &plain);
  for (Number& x : bytes.numbers) x.slack += zero.numbers[0].slack;
  return {std::move(bytes), scale, zero};
}

Arrays scaled_sums(const Call& call, Array sums, const Array& a_scale, const Array& b_scale,
                   const Array* bias) {
  Array y = product_of(call, product_of(call, std::move(sums), a_scale), b_scale);
  return only(bias ? combine(std::move(y), *bias, [&](Number a, Number b) { return call.rounding.add(a, b); })
                   : std::move(y));
}

}  // namespace

void add_quantization(Operators& operators) {
  for (const std::string domain : {"", "com.microsoft."}) {
    operators[domain + "QuantizeLinear"] = quantize;
    operators[domain + "DequantizeLinear"] = dequantize;
  }
  operators["DynamicQuantizeLinear"] = quantize_dynamically;
  operators["ConvInteger"] = conv_integer;
  operators["MatMulInteger"] = [](const Call& call) {
    return only(integer_matmul(call[0], call[1], call.optional(2), call.optional(3)));
  };
  operators["QLinearConv"] = qlinear_conv;
  operators["QLinearMatMul"] = qlinear_matmul;

  const std::string qlinear = "com.microsoft.QLinear";
  for (const auto& [name, count] : {std::pair("Add", 2), {"Mul", 2}, {"Sigmoid", 1}, {"LeakyRelu", 1}}) {
    operators[qlinear + name] = [type = name, tensors = static_cast<size_t>(count)](const Call& call) {
      return quantized(call, apply_to_bytes(call, type, 0, tensors), 3 * tensors);
    };
  }
  for (const char* type : {"AveragePool", "GlobalAveragePool"})
    operators[qlinear + type] = [type](const Call& call) { return qlinear_pool(call, type); };
  operators[qlinear + "Softmax"] = qlinear_softmax;
  operators[qlinear + "Concat"] = [](const Call& call) {
    return quantized(call, apply_to_bytes(call, "Concat", 2, call.inputs.size() / 3), 0, 2);
  };
  operators[qlinear + "Where"] = [](const Call& call) {
    return quantized(call, apply_to_bytes(call, "Where", 1, 2, &call[0]), 7, 1);
  };
  operators["com.microsoft.QGemm"] = qgemm;
  operators["com.microsoft.MatMulIntegerToFloat"] = [](const Call& call) {
    return scaled_sums(call, integer_matmul(call[0], call[1], call.optional(4), call.optional(5)), call[2],
                       call[3], call.optional(6));
  };
  operators["com.microsoft.DynamicQuantizeMatMul"] = [](const Call& call) {
    const Arrays a = quantize_dynamically(call);
    return scaled_sums(call, integer_matmul(a[0], call[1], &a[2], call.optional(3)), a[1], call[2],
                       call.optional(4));
  };
}

}  // namespace samebit::float64
