#include "tools/validate/layer_check.hpp"

#include <algorithm>
#include <cfloat>

#include "runtime/base/failure.hpp"
#include "runtime/primitives/precision.hpp"
#include "tools/judge/widen.hpp"
#include "tools/validate/comparison.hpp"

namespace samebit::validation {
namespace {

using float64::Evaluation;
using float64::Number;
using float64::Rounding;

Rounding rounding_of(Precision precision) {
  switch (precision) {
    case Precision::kFp32:
    case Precision::kInt8: return Rounding::single();  // Its sums are exact, and what follows them is fp32.
    case Precision::kFp16: return Rounding::half_storage();
    case Precision::kFp16Math: return Rounding::half_math();
  }
  __builtin_unreachable();
}

/// The reference computes in float32, and may settle in its own way what the specification leaves open.
Rounding lenient_rounding() {
  Rounding rounding = Rounding::single();
  rounding.is_lenient = true;
  return rounding;
}

/// A bound on a whole model grows with its depth. Beyond a few steps of a byte, it would excuse a fault.
constexpr double kMostExplicable = 0.02;

/// Where float64 gives no result, a layer may differ from the reference by this many of its rounding steps.
constexpr double kBlindSteps = 100;

void judge_blindly(const LayerCheck& check, const std::string& obstacle, LayerFinding& finding) {
  finding.status = Status::kUnchecked;
  finding.note = obstacle;
  if (!check.has_reference) return;
  for (const NamedArray& result : check.results) {
    const Tensor theirs = check.reference.find(result.name);
    const Rounding rounding =
        rounding_of(theirs.type == DataType::kFloat16 ? Precision::kFp16 : finding.precision);
    finding.own_error = std::max(finding.own_error.value_or(0), error_of(result.tensor, theirs));
    finding.explicable = is_float(theirs.type) ? kBlindSteps * rounding.step : 0;
    if (finding.own_error <= finding.explicable) continue;
    const bool overflows = stores_halves(finding.precision) && !is_finite(result.tensor) && is_finite(theirs);
    finding.status = overflows ? Status::kOverflow : Status::kDiffers;
  }
}

/// Whether the reference's tensors are among the results that the specification allows, though they are not
/// those of ONNX's reference implementation.
bool is_allowed(const LayerCheck& check, const std::vector<std::string>& names) {
  const Rounding rounding = lenient_rounding();
  const Evaluation allowed = check.evaluator.evaluate(names, check.given, rounding);
  if (!allowed.obstacle.empty()) return false;
  for (size_t i = 0; i < names.size() && !allowed.is_open; ++i) {
    if (!compare(check.reference.find(names[i]), allowed.arrays[i], rounding).holds()) return false;
  }
  return true;
}

/// The first node whose result the reference has and gets wrong, among those that make up one layer.
std::optional<std::string> first_departure(const LayerCheck& check,
                                           const std::vector<const onnx::Node*>& nodes) {
  for (const onnx::Node* node : nodes) {
    const std::string& name = node->outputs.at(0);
    if (!check.reference.has(name)) continue;
    if (name == check.results[0].name) break;
    const Evaluation exact = check.evaluator.evaluate({name}, check.given, Rounding::single());
    if (exact.obstacle.empty() &&
        !compare(check.reference.find(name), exact.arrays[0], Rounding::single()).holds() &&
        !is_allowed(check, {name})) {
      return node->label();
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<const onnx::Node*> LayerCheck::judge(LayerFinding& finding) const {
  finding.culprit = finding.name;
  const std::vector<std::string> names = names_of(results);
  const Rounding rounding = rounding_of(finding.precision);
  const Evaluation exact = evaluator.evaluate(names, given, rounding);
  if (!exact.obstacle.empty()) {
    judge_blindly(*this, exact.obstacle, finding);
    return exact.nodes;
  }

  Comparison ours;
  for (size_t i = 0; i < names.size(); ++i) ours.add(compare(results[i].tensor, exact.arrays[i], rounding));
  finding.own_error = ours.error;
  finding.explicable = ours.explicable;
  finding.excess = ours.excess;

  Comparison theirs;
  bool both_agree = has_reference;
  bool is_identical = has_reference;
  if (has_reference) {
    // The reference computes in float32, whatever the layer's precision.
    const Evaluation single =
        rounding.narrows ? evaluator.evaluate(names, given, Rounding::single()) : Evaluation();
    const std::vector<float64::Array>& arrays = single.arrays.empty() ? exact.arrays : single.arrays;
    for (size_t i = 0; i < names.size(); ++i) {
      const Tensor tensor = reference.find(names[i]);
      theirs.add(compare(tensor, arrays[i], Rounding::single()));
      is_identical = is_identical && !ours.is_decided && tensor.same_bits(results[i].tensor);
      both_agree = both_agree && !ours.holds() && agree(results[i].tensor, tensor, exact.arrays[i], rounding);
    }
    finding.reference_error = theirs.error;
  }

  const double limit = rounding.narrows ? kLargestHalf : FLT_MAX;
  if (!ours.holds() && exact.peak > limit) {
    finding.status = Status::kOverflow;
    finding.note =
        text("its numbers reach ", exact.peak, ", and ", name_of(finding.precision), " holds ", limit);
  } else if (!ours.holds() && exact.is_open) {
    finding.status = Status::kUnchecked;
    finding.note = "a near-tie decides what is selected here";
  } else if (!ours.holds()) {
    const bool breaks_down = rounding.narrows && !is_finite(results[0].tensor);
    finding.status = breaks_down                     ? Status::kOverflow
                     : both_agree && !theirs.holds() ? Status::kBothDepart
                                                     : Status::kWrong;
    finding.note = ours.where;
  } else if (!theirs.holds() && is_allowed(*this, names)) {
    finding.note = text("the reference differs as the specification allows: ", theirs.where);
  } else if (!theirs.holds()) {
    finding.status = Status::kReferenceDeparts;
    finding.note = theirs.where;
    finding.culprit = first_departure(*this, exact.nodes).value_or(finding.name);
  } else if (!ours.is_decided && !is_identical) {
    finding.status = Status::kUnchecked;
    finding.note = "rounding could explain any result here";
  }
  return exact.nodes;
}

Evaluation evaluate_outputs(const onnx::Model& model, const Graph& graph, std::span<const Tensor> inputs,
                            const Rounding& rounding) {
  const auto given = [&](const std::string& name) {
    const auto input = std::ranges::find(graph.inputs, name, &GraphInput::name);
    return input == graph.inputs.end() ? Tensor() : inputs[input - graph.inputs.begin()];
  };
  return float64::Evaluator(model).evaluate(names_of(graph.outputs), given, rounding);
}

bool differs_by_integer_rounding(const onnx::Model& model, const Graph& graph, std::span<const Tensor> inputs,
                                 std::span<const Tensor> references) {
  const Evaluation allowed = evaluate_outputs(model, graph, inputs, lenient_rounding());
  if (!allowed.obstacle.empty() || !allowed.has_integer_in_doubt) return false;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (!references[i]) continue;
    const float64::Array& array = allowed.arrays[i];
    Number widest;
    for (const Number& x : array.numbers)
      widest = {std::fmax(widest.value, std::abs(x.value)), std::fmax(widest.slack, x.slack)};
    const double most = std::max(kMostExplicable * widest.value, is_integer(array.type) ? 1.0 : 0.0);
    if (widest.slack > most || !compare(references[i], array, lenient_rounding()).holds()) return false;
  }
  return true;
}

}  // namespace samebit::validation
