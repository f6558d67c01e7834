#include "converter/precision/half_math.hpp"

#include <algorithm>

#include "converter/precision/extremes.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/primitives/precision.hpp"

// docs/reference/fp16.md has the measurements behind these choices.
namespace samebit::precision {
namespace {

/// The terms in a block whose totals are fp32.
constexpr uint16_t kWideTotalsBlock = 32;
/// fp16 totals gather error too, so their blocks are shorter. Up to the square of that length, they gather no
/// more than the longer blocks would.
constexpr uint16_t kShortBlock = 16;
constexpr int64_t kHarmlessTerms = int64_t{kShortBlock} * kShortBlock;
/// Beyond it they are worth their time only in large layers whose errors later layers average out.
constexpr int64_t kFewestResults = 8192;
constexpr int64_t kMostTermsInShortBlocks = 512;
constexpr int64_t kMostTermsInHalfTotals = 1152;
constexpr int kMostStepsInHalves = 4;

/// Winograd computes in fp32. Its transforms are repaid against fp16's wider vectors only with many channels.
bool winograd_beats_halves(const Shape& weights) {
  return weights[0] * weights[1] >= 12 * (weights[0] + weights[1]);
}

/// Whether it is an activation, a scale or a residual sum, which rounding after each step hardly changes.
bool suits_halves(const Layer& layer) {
  using enum Opcode;
  const Expression& steps = layer.expression;
  const auto is_simple = [](const Instruction& step) {
    constexpr Opcode kSimple[] = {kInput, kConstant, kAdd,     kMultiply, kFma,
                                  kClamp, kPrelu,    kSigmoid, kHardSwish};
    const bool squares = (step.opcode == kMultiply || step.opcode == kFma) && step.a == step.b;
    return step.type == DataType::kFloat32 && std::ranges::count(kSimple, step.opcode) > 0 && !squares;
  };
  const auto computes = [](const Instruction& step) { return arity(step.opcode) > 0; };
  return std::ranges::all_of(steps, is_simple) &&
         std::ranges::count_if(steps, computes) <= kMostStepsInHalves &&
         misfit_in_expression(steps).empty() && !may_overflow_between_steps(layer);
}

/// The terms of a dot product, those of one tap, and those of one row of the filter.
struct DotProduct {
  int64_t terms = kDynamic;
  int64_t depth = kDynamic;
  int64_t row = 0;  ///< Only for a Conv.
};

DotProduct dot_product_of(const Layer& layer, const Fact& weights) {
  const Shape& shape = weights.shape;
  if (weights.ranked && layer.as<op::MatMul>()) return {shape[shape.rank() - 2], shape[shape.rank() - 2]};
  if (!weights.is_fixed()) return {};
  const auto* transposed = layer.as<op::ConvTranspose>();
  const int64_t depth = transposed ? shape[0] / transposed->groups : shape[1];
  int64_t terms = depth;
  for (int axis = 2; axis < shape.rank(); ++axis)
    terms *= transposed ? (shape[axis] - 1) / transposed->strides[axis - 2] + 1 : shape[axis];
  return {terms, depth, transposed ? 0 : depth * shape[shape.rank() - 1]};
}

}  // namespace

HalfMath::HalfMath(const Graph& graph, const ConversionPlan& plan)
    : plan_(plan), facts_(infer_graph(graph)), is_final_(graph.values.size()) {
  for (const GraphOutput& output : graph.outputs) is_final_[output.value] = true;
  for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
    if (!is_final_[layer->outputs[0]]) continue;
    const bool is_product = is_one_of<op::Conv, op::ConvTranspose, op::MatMul>(layer->primitive);
    for (const ValueId value : is_product ? layer->operands : layer->reads()) is_final_[value] = true;
  }
}

void HalfMath::set_precision(Layer& layer, Precision chosen) const {
  layer.precision = chosen;
  layer.half_totals = false;
  if (!computes_in_halves(chosen)) return;
  layer.block = plan_.block.value_or(kWideTotalsBlock);
  const bool chooses = plan_.converter >= ConverterVersion::k3 && !plan_.block;
  if (auto* conv = layer.as<op::Conv>(); conv && conv->algorithm == op::Algorithm::Winograd) {
    if (!chooses || !winograd_beats_halves(facts_[layer.inputs[1]].shape))
      conv->algorithm = op::Algorithm::Direct;
  }
  if (!chooses || half_block(layer) == 0 || !suits_halves(layer)) return;
  const auto [terms, depth, row] = dot_product_of(layer, facts_[layer.inputs[1]]);
  if (terms == kDynamic || terms > kMostTermsInHalfTotals) return;
  const Fact& result = facts_[layer.outputs[0]];
  const bool is_small = result.is_fixed() && result.shape.count() < kFewestResults;
  if (terms > kHarmlessTerms && (is_small || is_final_[layer.outputs[0]])) return;
  layer.half_totals = true;
  if (terms <= kMostTermsInShortBlocks && depth >= kShortBlock / 2) layer.block = kShortBlock;
  // With few channels, a block is one row of the filter, whose inputs lie side by side in memory.
  if (depth > 1 && depth < kShortBlock / 2 && terms > layer.block && row >= kShortBlock / 2 &&
      row <= 3 * kShortBlock)
    layer.block = static_cast<uint16_t>(row);
}

}  // namespace samebit::precision
