#include "tools/tune/targets.hpp"

#include "runtime/primitives/int8.hpp"
#include "tools/text/words.hpp"

namespace samebit::tuning {
namespace {

/// Winograd has a quarter of the multiplications, and its transforms take some of that back.
constexpr double kWinogradSpeed = 2.2;
/// The vector operations for each result that is stored, and for each input that is quantized.
constexpr double kStoreOperations = 3, kQuantizeOperations = 4;

double elements_of(const Fact& fact) {
  return fact.is_fixed() && !fact.dead ? static_cast<double>(fact.shape.count()) : 0;
}

double estimate_cycles(const Target& target, const Layer& layer, Precision precision,
                       std::span<const Fact> facts) {
  const double work = static_cast<double>(std::max<int64_t>(count_flops(layer, facts), 0));
  const double stores = kStoreOperations * elements_of(facts[layer.outputs[0]]);
  if (!has_dot_products(layer.primitive)) return work > 0 ? (work + stores) / target.lanes : 0;

  const auto* conv = layer.as<op::Conv>();
  const double in_floats = conv && conv->algorithm == op::Algorithm::Winograd ? kWinogradSpeed : 1;
  switch (arithmetic_type(precision)) {
    case ArithmeticType::kFloat32:
      return (work / 2 * (is_reduced(precision) ? 1 : target.fp32_cost) / in_floats + stores) / target.lanes;
    case ArithmeticType::kFloat16:
      return (work / 2 / std::max(in_floats, target.half_speed) + stores) / target.lanes;
    case ArithmeticType::kInt32:
      return (work / 2 / target.int8_speed + stores +
              kQuantizeOperations * elements_of(facts[layer.inputs[0]])) /
             target.lanes;
  }
  __builtin_unreachable();
}

}  // namespace

const Target& find_target(const std::string& name) {
  std::vector<std::string> names;
  names.reserve(kTargets.size());
  for (const Target& target : kTargets) names.emplace_back(target.name);
  return kTargets.at(choose("--target", name, names));
}

Times::Times(const Graph& graph, const Target& target, std::span<const Tensor> sample)
    : graph_(graph), target_(target) {
  std::vector<Fact> inputs;
  // A single number may choose the branch of an If, and the other branch need not suit these shapes.
  for (const Tensor& input : sample)
    inputs.push_back(input.count() == 1 ? Fact::of(input.clone()) : Fact::of(input.type, input.shape));
  facts_ = infer_graph(graph, inputs);
  for (const Layer& layer : graph.layers)
    fp32_cycles_ += estimate_cycles(target, layer, Precision::kFp32, facts_);
}

double Times::of(size_t layer, Precision precision) const {
  return estimate_cycles(target_, graph_.layers[layer], precision, facts_) / fp32_cycles_;
}

double Times::gain_of(std::span<const size_t> layers, Precision precision) const {
  double saved = 0;
  for (const size_t layer : layers) saved += of(layer, Precision::kFp32) - of(layer, precision);
  return std::max(saved, kLeastGain);
}

}  // namespace samebit::tuning
