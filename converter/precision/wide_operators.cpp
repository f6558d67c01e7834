#include "converter/precision/wide_operators.hpp"

#include <algorithm>
#include <map>

namespace samebit::precision {
namespace {

constexpr std::string_view kWideOperators[] = {"GroupNormalization",
                                               "InstanceNormalization",
                                               "LRN",
                                               "LayerNormalization",
                                               "LpNormalization",
                                               "LpPool",
                                               "MeanVarianceNormalization",
                                               "RMSNormalization",
                                               "ReduceL2",
                                               "ReduceLogSum",
                                               "ReduceLogSumExp"};

/// These are mostly a single layer. Where they are not, the tensors between their layers are partial sums.
bool sums_in_steps(const std::string& type, const ConvertOptions& options) {
  if (options.plan.converter < ConverterVersion::k2) return false;
  // The passes make one layer of a Gemm's product, its scaling and its bias.
  return type == "Einsum" || type == "Mean" || type == "Sum" || (type == "Gemm" && !options.optimize);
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
    if (roles[index] == Role::kData && sums_in_steps(layer.origins.front().type, options))
      steps[layer.origins.front().node] +=
          is_one_of<op::Elementwise, op::MatMul, op::Reduce>(layer.primitive);
  }
  for (size_t index = 0; index < roles.size(); ++index) {
    const Layer& layer = imported.layers[index];
    if (roles[index] == Role::kData && (is_in_wide_operator(layer) || steps[layer.origins.front().node] > 1))
      roles[index] = Role::kWideInside;
  }
}

}  // namespace samebit::precision
