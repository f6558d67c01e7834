#include "converter/exact_products.hpp"

#include <algorithm>
#include <cmath>

#include "converter/options/model_names.hpp"
#include "converter/options/notes.hpp"
#include "converter/passes/editing/layers.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/infer.hpp"
#include "runtime/primitives/int8.hpp"
#include "runtime/primitives/winograd.hpp"

namespace samebit {
namespace {

using passes::comes_from;

/// A Sobel or binomial kernel of 3x3 has weights of up to this many times its smallest. A trained one that is
/// quantized to 8 bits has far more.
constexpr float kLargestMultiple = 16;

/// Operators whose result jumps, so that noise in what they read can change it wholly. QuantizeLinear is not
/// among them: a model is quantized to tolerate its jumps.
constexpr std::string_view kJumps[] = {"Ceil",           "Equal", "Floor",       "Greater",
                                       "GreaterOrEqual", "Less",  "LessOrEqual", "Mod",
                                       "NonZero",        "Round", "Sign",        "ThresholdedRelu"};

bool is_product(const Layer& layer) {
  return has_dot_products(layer.primitive) && !computes_in_integers(layer.precision);
}

/// By ValueId: whether its numbers are compared or rounded before they reach a product with trained weights.
/// `designed` is by the ValueId of a product's result.
std::vector<bool> compared_values(const Graph& graph, std::span<const Fact> facts,
                                  const std::vector<bool>& designed, bool only_for_equality) {
  std::vector<bool> compared(graph.values.size());
  for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
    const std::string& type = layer->origins.front().type;
    const ValueId output = layer->outputs[0];
    const bool gives_floats = is_float(facts[output].type);
    const bool jumps = std::ranges::count(kJumps, type) > 0 || (type.starts_with("Cast") && !gives_floats);
    const bool mixes = (is_product(*layer) && !designed[output]) || layer->as<op::DeformConv>();
    const bool passes_on = compared[output] && gives_floats && !mixes;
    if (!(only_for_equality ? type == "Equal" : jumps) && !passes_on) continue;
    for (const ValueId id : layer->reads()) compared[id] = true;
  }
  return compared;
}

/// By ValueId: the constants, and those of the `wanted` values that come from constants alone.
std::vector<Tensor> evaluate_wanted(const Graph& graph, std::vector<bool> wanted) {
  for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
    if (!wanted[layer->outputs[0]]) continue;
    for (const ValueId id : layer->reads()) wanted[id] = true;
  }
  return evaluate_constants(graph, wanted);
}

/// Whether each weight is zero, or the smallest of the others times a whole number of at most `largest`.
bool are_multiples(std::span<const float> filter, float largest) {
  float unit = INFINITY;
  for (const float weight : filter) unit = weight == 0 ? unit : std::min(unit, std::abs(weight));
  return std::all_of(filter.begin(), filter.end(), [&](float weight) {
    const float multiple = std::abs(weight) / unit;
    return std::round(multiple) <= largest && std::abs(multiple - std::round(multiple)) <= 1e-6F * multiple;
  });
}

/// Whether the weights were set by hand to count or to average, as opposed to trained.
bool are_designed(const Layer& product, const Tensor& weights, ConverterVersion converter) {
  if (!weights || weights.type != DataType::kFloat32 || weights.count() == 0) return false;
  const std::span all(weights.as<const float>(), weights.count());
  if (std::all_of(all.begin(), all.end(), [](float weight) { return weight == std::floor(weight); }))
    return true;
  if (converter >= ConverterVersion::k2 && precision::has_one_sign(weights)) return true;
  // A filter of one weight is trivially a multiple of itself, so such weights are taken together.
  const size_t per_filter = product.as<op::Conv>() ? all.size() / weights.shape[0] : 1;
  const size_t length = per_filter > 1 ? per_filter : all.size();
  for (size_t start = 0; start < all.size(); start += length) {
    if (!are_multiples(all.subspan(start, length), converter >= ConverterVersion::k2 ? kLargestMultiple : 1))
      return false;
  }
  return all.size() > 1;
}

std::set<std::string> asked_direct(const onnx::Model& model, const ConversionPlan& plan,
                                   Conversion& conversion) {
  if (plan.convolutions.empty()) return {};
  const Graph& graph = conversion.graph;
  const ModelNames names(model.graph, graph);
  std::set<std::string> asked;
  for (const ConvolutionRule& rule : plan.convolutions) {
    bool has_convolution = false;
    for (const size_t index : names.find(rule.pattern, "the convolution rule")) {
      if (!graph.layers[index].as<op::Conv>()) continue;
      has_convolution = true;
      const std::string& node = graph.layers[index].origins.front().node;
      if (rule.direct) {
        asked.insert(node);
      } else {
        asked.erase(node);
      }
    }
    if (!has_convolution && rule.pattern != "*")
      conversion.warnings.push_back(
          text("the convolution rule \"", rule.pattern, "\" has no effect: it matches no Conv"));
  }
  return asked;
}

}  // namespace

ExactProducts find_exact_products(const onnx::Model& model, const ConversionPlan& plan,
                                  Conversion& conversion) {
  ExactProducts exact{.asked = asked_direct(model, plan, conversion)};
  const Graph& graph = conversion.graph;
  const std::vector<Fact> facts = infer_graph(graph);
  // Weights that are computed at load are worked out here only where Winograd might take them.
  std::vector<bool> wanted(graph.values.size());
  for (const Layer& layer : graph.layers) {
    const op::Conv* conv = layer.as<op::Conv>();
    if (conv && !facts[layer.outputs[0]].dead && facts[layer.inputs[1]].is_fixed() &&
        allows_winograd(*conv, facts[layer.inputs[1]].shape))
      wanted[layer.inputs[1]] = true;
  }
  const std::vector<Tensor> values = evaluate_wanted(graph, wanted);
  std::vector<bool> designed(graph.values.size());
  for (const Layer& layer : graph.layers)
    designed[layer.outputs[0]] =
        is_product(layer) && are_designed(layer, values[layer.inputs[1]], plan.converter);
  const std::vector<bool> compared = compared_values(graph, facts, designed, false);
  const std::vector<bool> equated = compared_values(graph, facts, designed, true);

  // The older the plan, the surer it must be that the result would be wrong.
  const bool is_newer = plan.converter >= ConverterVersion::k2;
  for (const Layer& layer : graph.layers) {
    if (!is_product(layer)) continue;
    const ValueId result = layer.outputs[0];
    const bool counts = designed[result] && compared[result];
    const bool may_count = (designed[result] && !plan.is_first_tuning) || (is_newer && compared[result]);
    if (counts || may_count || equated[result]) exact.direct.insert(layer.origins.front().node);
    if (counts || (is_newer && designed[result])) exact.unscaled.insert(layer.origins.front().node);
  }
  return exact;
}

void keep_direct(const ExactProducts& exact, const ConversionPlan& plan, Conversion& conversion) {
  int64_t unasked = 0;
  for (Layer& layer : conversion.graph.layers) {
    op::Conv* conv = layer.as<op::Conv>();
    if (!conv || conv->algorithm == op::Algorithm::Direct) continue;
    const bool is_asked = comes_from(layer, exact.asked);
    if (!is_asked && !comes_from(layer, exact.direct)) continue;
    conv->algorithm = op::Algorithm::Direct;
    unasked += !is_asked;
  }
  if (unasked > 0) {
    note_correction(conversion, plan,
                    text("kept the direct algorithm in ", count_of(unasked, "convolution"),
                         " whose sums are meant to be exact"));
  }
}

}  // namespace samebit
