#include "tools/validate/verdict.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "tools/text/table.hpp"

namespace samebit::validation {
namespace {

std::string quoted(const std::string& name) { return text("\"", name, "\""); }

std::string evidence(const LayerFinding& layer, const std::string& subject, std::optional<double> error) {
  std::string words = text("In ", quoted(layer.tensor), " (", layer.operators, "), ");
  if (error && layer.explicable) {
    words +=
        text(subject, " has an error of ", format_error(*error),
             " against float64, where rounding explains at most ", format_error(*layer.explicable), "; ");
  }
  return text(words, layer.note, ".");
}

Verdict overflow_at(const std::string& layer, std::string detail) {
  return {
      VerdictKind::kOverflow, text("overflow or NaN starts at ", quoted(layer)), layer, {std::move(detail)}};
}

Verdict departure(const LayerFinding& layer, bool has_other_model) {
  Verdict verdict{VerdictKind::kReferenceDeparts,
                  text("ONNX Runtime departs from the specification at ", quoted(layer.culprit)),
                  layer.culprit,
                  {evidence(layer, "the reference", layer.reference_error)}};
  if (has_other_model) {
    verdict.kind = VerdictKind::kOtherReference;
    verdict.words = text("the reference is of another ONNX file, which differs at ", quoted(layer.culprit));
    verdict.details.emplace_back("Save the reference again from this ONNX file.");
  } else if (!layer.cause.empty()) {
    verdict.details.push_back(layer.cause);
  } else {
    verdict.details.emplace_back(
        "samebit follows the specification. See which of the two the model was trained with, by giving your "
        "framework's outputs as --reference.");
  }
  return verdict;
}

}  // namespace

std::optional<Verdict> find_fault(const Examination& examination, bool has_other_model, bool outputs_match) {
  const auto first = [&](Status status) -> const LayerFinding* {
    const auto found = std::find_if(examination.layers.begin(), examination.layers.end(),
                                    [&](const LayerFinding& layer) { return layer.status == status; });
    return found == examination.layers.end() ? nullptr : &*found;
  };
  if (const LayerFinding* layer = first(Status::kWrong)) {
    Verdict verdict{VerdictKind::kLayerWrong,
                    text("layer ", quoted(layer->culprit), " is wrong"),
                    layer->culprit,
                    {evidence(*layer, "samebit", layer->own_error)}};
    if (!layer->cause.empty()) verdict.details.push_back(layer->cause);
    if (examination.other_weights) {
      verdict.kind = VerdictKind::kOtherWeights;
      verdict.words =
          text("these weights are not this ONNX file's, starting at layer ", quoted(layer->culprit));
    }
    if (outputs_match) verdict.details.emplace_back("Little of it reaches the outputs for this input.");
    return verdict;
  }
  // An infinity that a later layer clips away again does no harm.
  if (const LayerFinding* layer = first(Status::kOverflow); layer && !outputs_match) {
    return overflow_at(layer->culprit, evidence(*layer, "", std::nullopt));
  }
  const LayerFinding* departed = first(Status::kReferenceDeparts);
  if (examination.overflow && !departed) {
    return overflow_at(
        *examination.overflow,
        text("Its inputs are finite and its result is not, and that reaches an output.",
             outputs_match ? " The reference has the same, so look at the model and at the input's range."
                           : ""));
  }
  if (const LayerFinding* layer = first(Status::kDiffers); layer && (!departed || layer < departed)) {
    return Verdict{
        VerdictKind::kLayerDiffers,
        text("layer ", quoted(layer->culprit), " differs from the reference"),
        layer->culprit,
        {text("From the same inputs, the two differ by ", format_error(layer->own_error.value_or(0)),
              ". Nothing can say which is right: ", layer->note, ".")}};
  }
  return departed ? std::optional(departure(*departed, has_other_model)) : std::nullopt;
}

Verdict explain_by_rounding(const Examination& examination, double error, bool has_reduced_precision) {
  const std::string sound = "Every layer is within what rounding explains.";
  // At reduced precision choices change as a matter of course, and are not what made the difference.
  if (examination.near_tie && !has_reduced_precision) {
    return {VerdictKind::kNearTie,
            text("a near-tie changed a choice at node ", quoted(*examination.near_tie)),
            examination.near_tie,
            {text(sound, " The inputs of node ", quoted(*examination.near_tie),
                  " were so close to a tie that rounding tipped it.")}};
  }
  Verdict verdict{VerdictKind::kRounding, "differs by rounding only", std::nullopt, {sound}};
  if (!has_reduced_precision && error > 100 * kMatchingError) {
    verdict.details.emplace_back("The model magnifies rounding for this input; the drift shows where.");
  }
  return verdict;
}

Verdict explain_by_quantization(const Examination& examination) {
  Verdict verdict{VerdictKind::kRounding,
                  "differs by quantization only",
                  std::nullopt,
                  {"Each int8 layer gives exactly the bits of its definition, from weights that are the "
                   "rounding of the ONNX "
                   "file's. Every other layer is within what rounding explains."}};
  const auto error_in = [](const LayerFinding& layer) {
    return computes_in_integers(layer.precision) ? layer.own_error.value_or(0) : 0;
  };
  const auto worst = std::ranges::max_element(examination.layers, {}, error_in);
  if (worst != examination.layers.end() && error_in(*worst) > 0) {
    verdict.details.push_back(text("The layer with the most quantization error of its own is ",
                                   quoted(worst->name), ", with ", format_error(error_in(*worst)), "."));
  }
  return verdict;
}

Verdict explain_by_reference(const Examination& examination, const std::optional<Slip>& slip, int tried) {
  if (slip) {
    Verdict verdict{VerdictKind::kPreprocessing,
                    text("the preprocessing differs: for the reference, ", join(slip->differences, ", and ")),
                    std::nullopt,
                    {text("Done that way, the outputs' relative difference falls from ",
                          format_error(slip->before), " to ", format_error(slip->after), ".")}};
    if (!slip->flags.empty())
      verdict.details.push_back(text("If the reference is right, convert with ", slip->flags));
    return verdict;
  }
  const auto unchecked =
      std::count_if(examination.layers.begin(), examination.layers.end(),
                    [](const LayerFinding& layer) { return layer.status == Status::kUnchecked; });
  return {
      VerdictKind::kOtherReference,
      "the reference is not this ONNX file's result for this input",
      std::nullopt,
      {text("Every layer agrees with a float64 evaluation of the ONNX file",
            unchecked > 0 ? text(", but for ", unchecked, " that it does not cover") : "", "."),
       text(tried > 0 ? text("None of ", tried, " other ways to prepare the picture explains it. ") : "",
            "Check that the export has the framework's weights and is in evaluation mode, and give the very "
            "tensor that the framework got as --input.")}};
}

}  // namespace samebit::validation
