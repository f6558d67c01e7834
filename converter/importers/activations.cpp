#include "converter/importers/activations.hpp"

#include <numbers>

#include "converter/builder/activations.hpp"
#include "converter/importers/table.hpp"

namespace samebit::importers {
namespace {

using namespace building;

Formula sigmoid(const Formula& x) { return unary(Opcode::kSigmoid, x); }

Formula expm1(const Formula& x) { return unary(Opcode::kExpm1, x); }

/// log(1 + exp(x)), in a form that cannot overflow.
Formula softplus(const Formula& x) {
  return relu(x) + unary(Opcode::kLog1p, unary(Opcode::kExp, unary(Opcode::kNegate, abs(x))));
}

Formula elu(const Formula& x, float alpha) { return select(x < 0, alpha * expm1(x), x); }

Formula gelu(const Formula& x) {
  return x * fma(unary(Opcode::kErf, x * (std::numbers::sqrt2 / 2)), 0.5, 0.5);
}

constexpr float kSeluAlpha = 1.67326319F, kSeluGamma = 1.05070102F;

constexpr NamedActivation kNamedActivations[] = {
    {"Relu", [](const Formula& x, float, float) { return relu(x); }},
    {"Sigmoid", [](const Formula& x, float, float) { return sigmoid(x); }},
    {"Tanh", [](const Formula& x, float, float) { return unary(Opcode::kTanh, x); }},
    {"Softplus", [](const Formula& x, float, float) { return softplus(x); }},
    {"Softsign", [](const Formula& x, float, float) { return x / (1 + abs(x)); }},
    {"Elu", [](const Formula& x, float alpha, float) { return elu(x, alpha); }, 1, 1},
    {"LeakyRelu", [](const Formula& x, float alpha, float) { return prelu(x, alpha); }, 1, 0.01F},
    {"ThresholdedRelu", [](const Formula& x, float alpha, float) { return select(alpha < x, x, 0); }, 1, 1},
    {"HardSigmoid", hard_sigmoid, 2, 0.2F, 0.5F},
    {"Selu", [](const Formula& x, float alpha, float gamma) { return gamma * elu(x, alpha); }, 2, kSeluAlpha,
     kSeluGamma},
};

void import_bias_gelu(Node& node) { node.set_output(gelu(node.input(0) + node.input(1))); }

void import_celu(Node& node) {
  const float alpha = node.number("alpha", 1);
  const Ref x = node.input(0);
  node.set_output(select(x < 0, alpha * expm1(x / alpha), x));
}

void import_clip(Node& node) {
  const auto bound = [&](const char* name, int index, double otherwise) -> Formula {
    if (node.has(name)) return node.number(name);
    if (const Ref value = node.optional_input(index)) return value;
    return otherwise;
  };
  node.set_output(clamp(node.input(0), bound("min", 1, -kInfinity), bound("max", 2, kInfinity)));
}

void import_elu(Node& node) { node.set_output(elu(node.input(0), node.number("alpha", 1))); }

void import_gelu(Node& node) {
  const bool approximate = node.choice<bool>("approximate", {{"none", false}, {"tanh", true}});
  const Ref x = node.input(0);
  if (approximate) {
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel where x is negative.
    constexpr double kGain = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    node.set_output(x * sigmoid(x * fma(x * x, kGain * 0.044715, kGain)));
  } else {
    node.set_output(gelu(x));
  }
}

void import_hard_sigmoid(Node& node) {
  node.set_output(hard_sigmoid(node.input(0), node.number("alpha", 0.2F), node.number("beta", 0.5F)));
}

void import_hard_swish(Node& node) { node.set_output(unary(Opcode::kHardSwish, node.input(0))); }

void import_leaky_relu(Node& node) { node.set_output(prelu(node.input(0), node.number("alpha", 0.01F))); }

void import_mish(Node& node) {
  node.set_output(node.input(0) * unary(Opcode::kTanh, softplus(node.input(0))));
}

void import_prelu(Node& node) {
  const Ref x = node.input(0);
  const Ref slope = node.input(1);
  node.set_output(is_float(x.type()) ? prelu(x, slope) : select(x < 0, x * slope, x));
}

void import_relu(Node& node) { node.set_output(relu(node.input(0))); }

void import_selu(Node& node) {
  node.set_output(node.number("gamma", kSeluGamma) * elu(node.input(0), node.number("alpha", kSeluAlpha)));
}

void import_shrink(Node& node) {
  const float bias = node.number("bias", 0), limit = node.number("lambd", 0.5F);
  const Formula x = as_float(node.input(0));
  node.set_output(cast(select(x < -limit, x + bias, select(limit < x, x - bias, 0)), node.input(0).type()));
}

void import_sigmoid(Node& node) { node.set_output(sigmoid(node.input(0))); }

void import_softplus(Node& node) { node.set_output(softplus(node.input(0))); }

void import_softsign(Node& node) { node.set_output(node.input(0) / (1 + abs(node.input(0)))); }

Formula swish(const Formula& x, float alpha) { return x * sigmoid(alpha == 1 ? x : alpha * x); }

void import_swish(Node& node) { node.set_output(swish(node.input(0), node.number("alpha", 1))); }

void import_quick_gelu(Node& node) { node.set_output(swish(node.input(0), node.number("alpha", 1.702F))); }

void import_thresholded_relu(Node& node) {
  const Ref x = node.input(0);
  node.set_output(select(node.number("alpha", 1) < x, x, 0));
}

constexpr Importer kActivationsImporters[] = {
    {"Celu", 12, "alpha", import_celu},
    {"Clip", 1, "max min", import_clip, "A missing bound is infinite."},
    {"Elu", 1, "alpha", import_elu},
    {"Gelu", 20, "approximate", import_gelu},
    {"HardSigmoid", 1, "alpha beta", import_hard_sigmoid},
    {"HardSwish", 14, "", import_hard_swish},
    {"LeakyRelu", 1, "alpha", import_leaky_relu},
    {"Mish", 18, "", import_mish},
    {"PRelu", 7, "", import_prelu},
    {"Relu", 1, "", import_relu},
    {"Selu", 6, "alpha gamma", import_selu},
    {"Shrink", 9, "bias lambd", import_shrink},
    {"Sigmoid", 1, "", import_sigmoid},
    {"Softplus", 1, "", import_softplus},
    {"Softsign", 1, "", import_softsign},
    {"Swish", 24, "alpha", import_swish},
    {"ThresholdedRelu", 1, "alpha", import_thresholded_relu},
    {"BiasGelu", 1, "", import_bias_gelu, "", "com.microsoft"},
    {"Gelu", 1, "", import_gelu, "", "com.microsoft"},
    {"QuickGelu", 1, "alpha", import_quick_gelu, "", "com.microsoft"},
};

}  // namespace

NamedActivation activation_named(Node& node, std::string_view attribute, const std::string& name) {
  std::string known;
  for (const NamedActivation& activation : kNamedActivations) {
    if (activation.name == name) return activation;
    known += text(known.empty() ? "" : ", ", activation.name);
  }
  node.unsupported(text(attribute, " \"", name, "\" is not supported (", known, ")"));
  return kNamedActivations[0];
}

Family activations() { return kActivationsImporters; }

}  // namespace samebit::importers
