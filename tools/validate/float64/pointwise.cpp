#include <algorithm>
#include <numbers>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// What an approximation's error is measured against, besides its result. Sigmoid, say, is commonly
/// computed with an error that does not shrink in its tails.
enum class Error { kNone, kRelative, kAbsolute, kOfInput };

struct Unary {
  double (*function)(double x, double alpha, double beta);
  Error error = Error::kRelative;
  double alpha = 0;
  double beta = 0;
};

double unit_clamp(double x) { return std::clamp(x, 0.0, 1.0); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu(double x, double by_tanh, double /*beta*/) {
  const double cubic = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + (by_tanh != 0 ? std::tanh(cubic) : std::erf(x / std::numbers::sqrt2)));
}

const std::map<std::string, Unary>& unaries() {
  using enum Error;
  static const std::map<std::string, Unary> table = {
      {"Abs", {[](double x, double, double) { return std::abs(x); }, kNone}},
      {"Ceil", {[](double x, double, double) { return std::ceil(x); }, kNone}},
      {"Clip", {[](double x, double low, double high) { return std::min(std::max(x, low), high); }}},
      {"Cos", {[](double x, double, double) { return std::cos(x); }, kAbsolute}},
      {"Elu", {[](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, kAbsolute, 1}},
      {"Erf", {[](double x, double, double) { return std::erf(x); }, kAbsolute}},
      {"Exp", {[](double x, double, double) { return std::exp(x); }}},
      {"Floor", {[](double x, double, double) { return std::floor(x); }, kNone}},
      {"Gelu", {gelu, kOfInput}},
      {"HardSigmoid",
       {[](double x, double a, double b) { return unit_clamp(a * x + b); }, kAbsolute, 0.2F, 0.5}},
      {"HardSwish", {[](double x, double, double) { return x * unit_clamp(x / 6 + 0.5); }, kOfInput}},
      {"LeakyRelu", {[](double x, double a, double) { return x < 0 ? a * x : x; }, kRelative, 0.01F}},
      {"Log", {[](double x, double, double) { return std::log(x); }, kAbsolute}},
      {"Mish", {[](double x, double, double) { return x * std::tanh(softplus(x)); }, kOfInput}},
      {"Neg", {[](double x, double, double) { return -x; }, kNone}},
      {"Not", {[](double x, double, double) { return 1 - x; }, kNone}},
      {"Relu", {[](double x, double, double) { return x < 0 ? 0 : x; }, kNone}},
      {"Round", {[](double x, double, double) { return std::nearbyint(x); }, kNone}},
      {"Sigmoid", {[](double x, double, double) { return 1 / (1 + std::exp(-x)); }, kAbsolute}},
      {"Sign", {[](double x, double, double) { return x > 0   ? 1
                                                      : x < 0 ? -1
                                                              : x; }, kNone}},
      {"Sin", {[](double x, double, double) { return std::sin(x); }, kAbsolute}},
      {"Softplus", {[](double x, double, double) { return softplus(x); }, kAbsolute}},
      {"Sqrt", {[](double x, double, double) { return std::sqrt(x); }}},
      {"Tanh", {[](double x, double, double) { return std::tanh(x); }, kAbsolute}},
  };
  return table;
}

Arrays unary(const Call& call) {
  const Unary& defaults = unaries().at(call.node.type);
  double alpha = call.real("alpha", defaults.alpha);
  double beta = call.real("beta", defaults.beta);
  if (call.is("Gelu")) alpha = call.word("approximate", "none") == "tanh";
  if (call.is("Clip")) {
    alpha = call.optional(1) ? call[1].numbers.at(0).value : call.real("min", -kInfinity);
    beta = call.optional(2) ? call[2].numbers.at(0).value : call.real("max", kInfinity);
  }
  return only(activate(call, call.node.type, call[0], alpha, beta));
}

template <class Function>
Array combine(Array a, const Array& b, const Function& function) {
  const Shape shape = broadcast(a.shape, b.shape);
  if (a.shape != shape) a = expanded(a, shape);
  const bool is_single = b.count() == 1;
  const Array stretched = is_single || b.shape == shape ? Array() : expanded(b, shape);
  const Array& other = stretched.numbers.empty() ? b : stretched;
  for (int64_t i = 0; i < a.count(); ++i) a[i] = function(a[i], other[is_single ? 0 : i]);
  return a;
}

using Binary = Number (*)(const Rounding&, Number, Number);

/// Also serves the operators that take any number of inputs.
Array fold(const Call& call, Binary function) {
  const Rounding rounding = call.rounding_for(call[0].type);
  Array result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    result =
        combine(std::move(result), call[i], [&](Number a, Number b) { return function(rounding, a, b); });
  }
  return result;
}

Number add(const Rounding& rounding, Number a, Number b) { return rounding.add(a, b); }

Number power(const Rounding& rounding, Number a, Number b) {
  Number y = through(a, [&](double x) { return std::pow(x, b.value); });
  // An exponent that is a whole number stays one, however it is stored.
  if (b.value != std::floor(b.value))
    y.slack += through(b, [&](double x) { return std::pow(a.value, x); }).slack;
  if (y.value != 0) y.slack += rounding.step * std::abs(y.value * std::log(std::abs(y.value)));
  return rounding.round(y);
}

Number prelu(const Rounding& rounding, Number x, Number slope) {
  const Number scaled = rounding.multiply(x, slope);
  if (is_near_tie(x, {})) return {x.value < 0 ? scaled.value : x.value, x.slack + scaled.slack};
  return x.value < 0 ? scaled : x;
}

Number truncate(Number x) {
  return through(x, [](double value) { return std::trunc(value); });
}

Array whole_unless_float(Array x) {
  if (!is_float(x.type)) std::transform(x.numbers.begin(), x.numbers.end(), x.numbers.begin(), truncate);
  return x;
}

Arrays modulo(const Call& call) {
  const bool like_divisor = call.integer("fmod", 0) == 0;
  return only(combine(call[0], call[1], [&](Number a, Number b) {
    double rest = std::fmod(a.value, b.value);
    if (like_divisor && rest != 0 && (rest < 0) != (b.value < 0)) rest += b.value;
    return Number{rest, a.slack + b.slack > 0 ? kInfinity : 0};
  }));
}

template <class Test>
Arrays compare(const Call& call) {
  Array y = combine(call[0], call[1], [](Number a, Number b) {
    return Number{Test()(a.value, b.value) ? 1.0 : 0.0, is_near_tie(a, b) ? 1.0 : 0.0};
  });
  y.type = DataType::kBool;
  return only(std::move(y));
}

Arrays where(const Call& call) {
  const Shape shape = broadcast(call[0].shape, broadcast(call[1].shape, call[2].shape));
  const Array condition = expanded(call[0], shape);
  const Array otherwise = expanded(call[2], shape);
  Array y = expanded(call[1], shape);
  for (int64_t i = 0; i < y.count(); ++i) {
    const double either = std::abs(y[i].value - otherwise[i].value) + y[i].slack + otherwise[i].slack;
    if (condition[i].value == 0) y[i] = otherwise[i];
    if (condition[i].slack > 0) y[i].slack = either;
  }
  return only(std::move(y));
}

Arrays cast(const Call& call) {
  const std::optional<DataType> type = onnx::data_type_of(call.integer("to", 0));
  require(type.has_value(), "the type is not covered");
  Array y = call[0];
  y.type = *type;
  for (Number& x : y.numbers) {
    if (y.type == DataType::kBool) {
      x = {x.value != 0 ? 1.0 : 0.0, is_near_tie(x, {}) ? 1.0 : 0.0};
    } else if (!is_float(y.type)) {
      x = truncate(x);
    } else if (std::abs(x.value) > 2048 || x.value != std::floor(x.value)) {
      x = (y.type == DataType::kFloat16 ? Rounding::half_storage() : call.rounding).round(x);
    }
  }
  return only(std::move(y));
}

/// Shapes a list so that it broadcasts along `axis` of `x`.
Array on_axis(const Array& list, const Array& x, int64_t axis) {
  if (list.count() == 1) return reshaped(list, {});
  Shape shape = Shape::filled(x.rank(), 1);
  shape[resolve_axis(axis, x.rank())] = list.count();
  return reshaped(list, shape);
}

Arrays batch_norm(const Call& call) {
  const Rounding& r = call.rounding;
  const Number epsilon = r.round({call.real("epsilon", 1e-5F)});
  const Array factor = combine(call[1], call[4], [&](Number scale, Number variance) {
    return r.divide(scale, through(r.add(variance, epsilon), [](double x) { return std::sqrt(x); }));
  });
  Array y =
      combine(call[0], on_axis(call[3], call[0], 1), [&](Number a, Number b) { return r.subtract(a, b); });
  y = combine(std::move(y), on_axis(factor, call[0], 1),
              [&](Number a, Number b) { return r.multiply(a, b); });
  return only(
      combine(std::move(y), on_axis(call[2], call[0], 1), [&](Number a, Number b) { return r.add(a, b); }));
}

/// The scale and the zero point of QuantizeLinear and DequantizeLinear.
std::pair<Array, Array> quantization(const Call& call) {
  require(call.integer("block_size", 0) == 0 && call.integer("output_dtype", 0) == 0,
          "blocks are not covered");
  const Array zero = call.optional(2) ? call[2] : Array(DataType::kUint8, {});
  return {on_axis(call[1], call[0], call.integer("axis", 1)),
          on_axis(zero, call[0], call.integer("axis", 1))};
}

Arrays quantize(const Call& call) {
  const auto [scale, zero] = quantization(call);
  const double levels = std::ldexp(1, static_cast<int>(8 * size_of(zero.type)));
  const double low = zero.type >= DataType::kUint8 ? 0 : -levels / 2;
  Array y = combine(call[0], scale, [&](Number a, Number b) { return call.rounding.divide(a, b); });
  y = combine(std::move(y), zero, [&](Number a, Number b) {
    return through(a,
                   [&](double x) { return std::clamp(std::nearbyint(x) + b.value, low, low + levels - 1); });
  });
  y.type = zero.type;
  return only(std::move(y));
}

Arrays dequantize(const Call& call) {
  const auto [scale, zero] = quantization(call);
  Array y = combine(call[0], zero, [](Number a, Number b) { return Rounding().subtract(a, b); });
  y.type = scale.type;
  return only(combine(std::move(y), scale, [&](Number a, Number b) { return call.rounding.multiply(a, b); }));
}

}  // namespace

Array activate(const Call& call, const std::string& type, Array x, double alpha, double beta) {
  const auto entry = unaries().find(type);
  require(entry != unaries().end(), "the activation ", type, " is not covered");
  const Unary& unary = entry->second;
  const Rounding rounding = unary.error == Error::kNone ? Rounding() : call.rounding_for(x.type);
  for (Number& number : x.numbers) {
    const double size =
        unary.error == Error::kOfInput ? std::abs(number.value) : unary.error == Error::kAbsolute;
    number =
        rounding.round(through(number, [&](double value) { return unary.function(value, alpha, beta); }));
    number.slack += rounding.step * size;
  }
  return x;
}

void add_pointwise(Operators& operators) {
  for (const auto& entry : unaries()) operators[entry.first] = unary;
  const auto add_binary = [&](const char* type, Binary function) {
    operators[type] = [function](const Call& call) { return only(whole_unless_float(fold(call, function))); };
  };
  add_binary("Add", add);
  add_binary("Sum", add);
  add_binary("Sub", [](const Rounding& r, Number a, Number b) { return r.subtract(a, b); });
  add_binary("Mul", [](const Rounding& r, Number a, Number b) { return r.multiply(a, b); });
  add_binary("Div", [](const Rounding& r, Number a, Number b) { return r.divide(a, b); });
  add_binary("Max", [](const Rounding&, Number a, Number b) { return larger(a, b); });
  add_binary("Min", [](const Rounding&, Number a, Number b) { return smaller(a, b); });
  add_binary("Or", [](const Rounding&, Number a, Number b) { return larger(a, b); });
  add_binary("And", [](const Rounding&, Number a, Number b) { return smaller(a, b); });
  add_binary("Pow", power);
  add_binary("PRelu", prelu);
  operators["Reciprocal"] = [](const Call& call) {
    Array y = call[0];
    for (Number& x : y.numbers) x = call.rounding.divide({1}, x);
    return only(std::move(y));
  };
  operators["Mod"] = modulo;
  operators["Equal"] = compare<std::equal_to<>>;
  operators["Xor"] = compare<std::not_equal_to<>>;
  operators["Less"] = compare<std::less<>>;
  operators["LessOrEqual"] = compare<std::less_equal<>>;
  operators["Greater"] = compare<std::greater<>>;
  operators["GreaterOrEqual"] = compare<std::greater_equal<>>;
  operators["Where"] = where;
  operators["Cast"] = cast;
  operators["BatchNormalization"] = batch_norm;
  operators["QuantizeLinear"] = quantize;
  operators["DequantizeLinear"] = dequantize;
}

}  // namespace samebit::float64
