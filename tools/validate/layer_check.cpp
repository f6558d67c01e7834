#include "tools/validate/layer_check.hpp"

#include <algorithm>
#include <cfloat>

#include "runtime/graph/failure.hpp"
#include "runtime/primitives/precision.hpp"
#include "tools/validate/comparison.hpp"
#include "tools/validate/widen.hpp"

namespace samebit::validation {
namespace {

using float64::Evaluation;
using float64::Rounding;

Rounding rounding_of(Precision precision) {
  if (precision == Precision::kFp32) return Rounding::single();
  return precision == Precision::kFp16 ? Rounding::half_storage() : Rounding::half_math();
}

/// With no evaluator, a layer may differ from the reference by this many of its rounding steps.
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
    const bool overflows =
        finding.precision != Precision::kFp32 && !is_finite(result.tensor) && is_finite(theirs);
    finding.status = overflows ? Status::kOverflow : Status::kDiffers;
  }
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
        !compare(check.reference.find(name), exact.arrays[0], Rounding::single()).holds()) {
      return node->label();
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<const onnx::Node*> LayerCheck::judge(LayerFinding& finding) const {
  finding.culprit = finding.name;
  std::vector<std::string> names;
  for (const NamedArray& result : results) names.push_back(result.name);
  const Rounding rounding = rounding_of(finding.precision);
  const Evaluation exact = evaluator.evaluate(names, given, rounding);
  if (!exact.obstacle.empty()) {
    judge_blindly(*this, exact.obstacle, finding);
    return exact.nodes;
  }

  Comparison ours;
  for (size_t i = 0; i < names.size(); ++i) ours.add(compare(results[i].tensor, exact.arrays[i], rounding));
  finding.own_error = ours.error;
  finding.own_norm = ours.norm;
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
  } else if (!ours.holds()) {
    const bool breaks_down = rounding.narrows && !is_finite(results[0].tensor);
    finding.status = breaks_down                     ? Status::kOverflow
                     : both_agree && !theirs.holds() ? Status::kBothDepart
                                                     : Status::kWrong;
    finding.note = ours.where;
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

}  // namespace samebit::validation
