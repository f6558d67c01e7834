#pragma once

#include <optional>

#include "tools/validate/examination.hpp"
#include "tools/validate/preprocessing.hpp"

/// Turns evidence into plain words.
namespace samebit::validation {

/// Outputs match if none has a larger error.
inline constexpr double kMatchingError = 1e-4;

/// What rounding alone may do between two frameworks in float32.
inline constexpr Budget kFrameworkBudget{1e-3, 0.999};

/// The gravest fault among the layers, if there is one. `has_other_model` says that the reference is known to
/// have run another ONNX file.
std::optional<Verdict> find_fault(const Examination& examination, bool has_other_model, bool outputs_match);

/// For sound layers whose outputs differ from a reference that had the same input.
Verdict explain_by_rounding(const Examination& examination, double error, bool has_reduced_precision);

/// For sound layers whose outputs differ from a reference of unknown making.
Verdict explain_by_reference(const Examination& examination, const std::optional<Slip>& slip, int tried);

/// For a calibrated model in which no layer is at fault.
Verdict explain_by_quantization(const Examination& examination);

}  // namespace samebit::validation
