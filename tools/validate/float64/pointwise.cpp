#include <algorithm>
#include <numbers>

#include "runtime/platform/made_once.hpp"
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
double selu(double x, double alpha, double gamma) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); }
double gelu(double x, double by_tanh, double /*beta*/) {
  const double cubic = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + (by_tanh != 0 ? std::tanh(cubic) : std::erf(x / std::numbers::sqrt2)));
}

std::map<std::string, Unary> make_unaries() {
  using enum Error;
  return {
      {"Abs", {[](double x, double, double) { return std::abs(x); }, kNone}},
      {"Acos", {[](double x, double, double) { return std::acos(x); }, kAbsolute}},
      {"Acosh", {[](double x, double, double) { return std::acosh(x); }, kAbsolute}},
      {"Asin", {[](double x, double, double) { return std::asin(x); }}},
      {"Asinh", {[](double x, double, double) { return std::asinh(x); }, kAbsolute}},
      {"Atan", {[](double x, double, double) { return std::atan(x); }}},
      {"Atanh", {[](double x, double, double) { return std::atanh(x); }, kAbsolute}},
      {"Ceil", {[](double x, double, double) { return std::ceil(x); }, kNone}},
      {"Celu", {[](double x, double a, double) { return x < 0 ? a * std::expm1(x / a) : x; }, kAbsolute, 1}},
      {"Clip", {[](double x, double low, double high) { return std::min(std::max(x, low), high); }}},
      {"Cos", {[](double x, double, double) { return std::cos(x); }, kAbsolute}},
      {"Cosh", {[](double x, double, double) { return std::cosh(x); }}},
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
      {"Selu", {selu, kAbsolute, 1.67326319F, 1.05070102F}},
      {"Sigmoid", {[](double x, double, double) { return 1 / (1 + std::exp(-x)); }, kAbsolute}},
      {"Sign", {[](double x, double, double) { return x > 0   ? 1
                                                      : x < 0 ? -1
                                                              : x; }, kNone}},
      {"Sin", {[](double x, double, double) { return std::sin(x); }, kAbsolute}},
      {"Sinh", {[](double x, double, double) { return std::sinh(x); }, kAbsolute}},
      {"Softplus", {[](double x, double, double) { return softplus(x); }, kAbsolute}},
      {"Softsign", {[](double x, double, double) { return x / (1 + std::abs(x)); }}},
      {"Sqrt", {[](double x, double, double) { return std::sqrt(x); }}},
      {"Swish", {[](double x, double a, double) { return x / (1 + std::exp(-a * x)); }, kOfInput, 1}},
      {"Tanh", {[](double x, double, double) { return std::tanh(x); }, kAbsolute}},
      {"ThresholdedRelu", {[](double x, double a, double) { return x > a ? x : 0; }, kNone, 1}},
  };
}

const std::map<std::string, Unary>& unaries() {
  return made_once([] { return make_unaries(); });
}

Arrays unary(const Call& call) {
  const Unary& defaults = unaries().at(call.node.type);
  double alpha = call.real("alpha", defaults.alpha);
  double beta = call.real(call.is("Selu") ? "gamma" : "beta", defaults.beta);
  if (call.is("Gelu")) alpha = call.word("approximate", "none") == "tanh";
  if (call.is("Clip")) {
    alpha = call.optional(1) ? call[1].numbers.at(0).value : call.real("min", -kInfinity);
    beta = call.optional(2) ? call[2].numbers.at(0).value : call.real("max", kInfinity);
  }
  Array y = activate(call, call.node.type, call[0], alpha, beta);
  if (!call.is("Erf") || is_float(y.type)) return only(std::move(y));
  for (Number& x : y.numbers) x = call.rounding.round(x);
  return only(truncated(std::move(y)));
}

Arrays tangent(const Call& call) {
  Array y = call[0];
  for (Number& x : y.numbers) {
    const bool spans_pole = x.slack > 1 || std::cos(x.value - x.slack) * std::cos(x.value + x.slack) < 0;
    x = call.rounding.round(through(x, [](double value) { return std::tan(value); }));
    if (spans_pole) x.slack = kInfinity;
  }
  return only(std::move(y));
}

Arrays shrink(const Call& call) {
  const double limit = call.real("lambd", 0.5), bias = call.real("bias", 0);
  const Rounding rounding = call.rounding_for(call[0].type);
  Array y = call[0];
  for (Number& x : y.numbers)
    x = rounding.round(through(x, [&](double v) {
      return v < -limit ? v + bias : v > limit ? v - bias : 0;
    }));
  return only(truncated(std::move(y)));
}

/// IsInf and IsNaN.
Arrays classify(const Call& call) {
  const bool finds_nan = call.is("IsNaN");
  const bool finds_positive = !finds_nan && call.integer("detect_positive", 1) != 0;
  const bool finds_negative = !finds_nan && call.integer("detect_negative", 1) != 0;
  Array y = call[0];
  y.type = DataType::kBool;
  for (Number& x : y.numbers) {
    const bool is_found = std::isnan(x.value)
                              ? finds_nan
                              : std::isinf(x.value) && (x.value > 0 ? finds_positive : finds_negative);
    x = truth(is_found, std::isfinite(x.value) && std::isinf(x.slack));
  }
  return only(std::move(y));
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

Number prelu(const Rounding& rounding, Number x, Number slope) {
  const Number scaled = rounding.multiply(x, slope);
  if (is_near_tie(x, {})) return {x.value < 0 ? scaled.value : x.value, x.slack + scaled.slack};
  return x.value < 0 ? scaled : x;
}

Arrays average(const Call& call) {
  Array y = fold(call, add);
  for (Number& x : y.numbers) x = call.rounding.divide(x, {static_cast<double>(call.inputs.size())});
  return only(std::move(y));
}

Arrays powers(const Call& call) {
  const bool is_whole = !is_float(call[0].type);
  const bool is_in_floats = !is_whole || is_float(call[1].type);
  Array y = combine(call[0], call[1], [&](Number base, Number exponent) {
    const Number exact = power({}, base, exponent);
    // float32 holds such a power, so a sound pow finds it.
    const bool is_held = is_whole && exact.slack == 0 && exponent.value == std::floor(exponent.value) &&
                         std::abs(exact.value) <= 0x1p24;
    return is_in_floats && !is_held ? power(call.rounding, base, exponent) : exact;
  });
  return only(truncated(std::move(y)));
}

Arrays modulo(const Call& call) {
  const bool like_divisor = call.integer("fmod", 0) == 0;
  const Rounding rounding = call.rounding_for(call[0].type);
  return only(truncated(combine(call[0], call[1], [&](Number a, Number b) {
    Number rest{std::fmod(a.value, b.value), a.slack};
    if (b.slack > 0) rest.slack += (std::abs(a.value / b.value) + 1) * b.slack;
    const double to_jump = std::min(std::abs(rest.value), std::abs(b.value) - std::abs(rest.value));
    if (rest.slack > 0 && to_jump <= rest.slack) rest.slack += std::abs(b.value);
    if (like_divisor && rest.value != 0 && (rest.value < 0) != (b.value < 0)) rest.value += b.value;
    return rounding.round(rest);
  })));
}

template <class Test>
Arrays compare(const Call& call) {
  Array y = combine(call[0], call[1],
                    [](Number a, Number b) { return truth(Test()(a.value, b.value), is_near_tie(a, b)); });
  y.type = DataType::kBool;
  return only(std::move(y));
}

Arrays where(const Call& call) {
  const Shape shape = broadcast(call[0].shape, broadcast(call[1].shape, call[2].shape));
  const Array condition = expanded(call[0], shape);
  const Array otherwise = expanded(call[2], shape);
  Array y = expanded(call[1], shape);
  for (int64_t i = 0; i < y.count(); ++i) {
    const double span = std::abs(y[i].value - otherwise[i].value) + y[i].slack + otherwise[i].slack;
    if (condition[i].value == 0) y[i] = otherwise[i];
    if (condition[i].slack > 0) y[i].slack = span;
  }
  return only(std::move(y));
}

}  // namespace

Number power(const Rounding& rounding, Number base, Number exponent) {
  Number y = through(base, [&](double x) { return std::pow(x, exponent.value); });
  // An exponent that is a whole number stays one, however it is stored.
  if (exponent.value != std::floor(exponent.value))
    y.slack += through(exponent, [&](double x) { return std::pow(base.value, x); }).slack;
  if (y.value != 0) y.slack += rounding.step * std::abs(y.value * std::log(std::abs(y.value)));
  return rounding.round(y);
}

Array activate(const Call& call, const std::string& type, Array x, double alpha, double beta) {
  const auto entry = unaries().find(type);
  require(entry != unaries().end(), "the activation ", type, " is not covered");
  const Unary& unary = entry->second;
  const Rounding rounding = unary.error == Error::kNone ? Rounding() : call.rounding_for(x.type);
  const double unit = unary.error == Error::kAbsolute ? std::max(1.0, std::abs(alpha)) : 0;
  for (Number& number : x.numbers) {
    const double size = unary.error == Error::kOfInput ? std::abs(number.value) : unit;
    number =
        rounding.round(through(number, [&](double value) { return unary.function(value, alpha, beta); }));
    number.slack += rounding.step * size;
  }
  return x;
}

void add_pointwise(Operators& operators) {
  for (const auto& entry : unaries()) operators[entry.first] = unary;
  const auto add_binary = [&](const char* type, Binary function) {
    operators[type] = [function](const Call& call) { return only(fold(call, function)); };
  };
  add_binary("Add", add);
  add_binary("Sum", add);
  add_binary("Sub", [](const Rounding& r, Number a, Number b) { return r.subtract(a, b); });
  add_binary("Mul", [](const Rounding& r, Number a, Number b) { return r.multiply(a, b); });
  add_binary("Max", [](const Rounding&, Number a, Number b) { return larger(a, b); });
  add_binary("Min", [](const Rounding&, Number a, Number b) { return smaller(a, b); });
  add_binary("Or", [](const Rounding&, Number a, Number b) { return larger(a, b); });
  add_binary("And", [](const Rounding&, Number a, Number b) { return smaller(a, b); });
  add_binary("PRelu", prelu);
  operators["Reciprocal"] = [](const Call& call) {
    Array y = call[0];
    for (Number& x : y.numbers) x = call.rounding.divide({1}, x);
    return only(std::move(y));
  };
  operators["Div"] = [](const Call& call) {
    return only(truncated(fold(call, [](const Rounding& r, Number a, Number b) { return r.divide(a, b); })));
  };
  operators["Mean"] = average;
  operators["Pow"] = powers;
  operators["Shrink"] = shrink;
  operators["Tan"] = tangent;
  operators["IsInf"] = operators["IsNaN"] = classify;
  operators["Mod"] = modulo;
  operators["Equal"] = compare<std::equal_to<>>;
  operators["Xor"] = compare<std::not_equal_to<>>;
  operators["Less"] = compare<std::less<>>;
  operators["LessOrEqual"] = compare<std::less_equal<>>;
  operators["Greater"] = compare<std::greater<>>;
  operators["GreaterOrEqual"] = compare<std::greater_equal<>>;
  operators["Where"] = where;
}

}  // namespace samebit::float64
