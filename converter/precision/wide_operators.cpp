#include "converter/precision/wide_operators.hpp"

#include <algorithm>
#include <climits>
#include <map>
#include <optional>

namespace samebit::precision {
namespace {

constexpr std::string_view kWideOperators[] = {"Acosh",
                                               "Asinh",
                                               "Attention",
                                               "Cosh",
                                               "DynamicQuantizeMatMul",
                                               "GRU",
                                               "GlobalLpPool",
                                               "GroupNormalization",
                                               "InstanceNormalization",
                                               "LRN",
                                               "LSTM",
                                               "LayerNormalization",
                                               "LpNormalization",
                                               "LpPool",
                                               "MatMulIntegerToFloat",
                                               "MeanVarianceNormalization",
                                               "RMSNormalization",
                                               "ReduceL2",
                                               "ReduceLogSum",
                                               "ReduceLogSumExp",
                                               "Sinh",
                                               "SkipLayerNormalization"};

/// How many layers of arithmetic an operator may have before the tensors between them are partial results.
/// Nothing for the operators that have no such results.
std::optional<int> most_steps(const std::string& type, const ConvertOptions& options) {
  if (options.plan.converter < ConverterVersion::k2) return std::nullopt;
  // The passes make one layer of a Gemm's product and the step that scales it and adds the bias.
  if (type == "Gemm" || type == "FusedGemm" || type == "FusedMatMul") return options.optimize ? 2 : 1;
  if (type == "Einsum" || type == "Mean" || type == "ReduceSumSquare" || type == "Sum") return 1;
  return type == "BatchNormalization" ? std::optional(0) : std::nullopt;
}

/// Of a batch normalisation, only the sums over its own batch count.
bool is_step(const Layer& layer) {
  if (layer.origins.front().type == "BatchNormalization") return is_one_of<op::Reduce>(layer.primitive);
  return is_one_of<op::Elementwise, op::MatMul, op::Reduce>(layer.primitive);
}

}  // namespace

bool is_in_wide_operator(const Layer& layer) {
  return std::any_of(layer.origins.begin(), layer.origins.end(), [](const Origin& origin) {
    return std::count(std::begin(kWideOperators), std::end(kWideOperators), origin.type) > 0;
  });
}

void mark_wide_operators(const Graph& imported, const ConvertOptions& options, std::span<Role> roles) {
  std::map<std::string, int> steps;  // By node.
  for (size_t index = 0; index < roles.size(); ++index) {
    const Layer& layer = imported.layers[index];
    if (roles[index] == Role::kData) steps[layer.origins.front().node] += is_step(layer);
  }
  for (size_t index = 0; index < roles.size(); ++index) {
    const Layer& layer = imported.layers[index];
    const Origin& origin = layer.origins.front();
    const bool has_partial_results = steps[origin.node] > most_steps(origin.type, options).value_or(INT_MAX);
    if (roles[index] == Role::kData && (is_in_wide_operator(layer) || has_partial_results))
      roles[index] = Role::kWideInside;
  }
}

}  // namespace samebit::precision
