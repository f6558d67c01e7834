#pragma once

#include <vector>

#include "tools/files/npz.hpp"
#include "tools/validate/findings.hpp"
#include "tools/validate/float64/evaluator.hpp"
#include "tools/validate/reference/stored.hpp"

namespace samebit::validation {

/// Holds one layer's results, and the reference's, against a float64 evaluation from the same inputs.
struct LayerCheck {
  float64::Evaluator& evaluator;
  const ReferenceRun& reference;
  float64::Evaluator::Given given;
  bool has_reference = false;       ///< Whether the reference's results came from the given tensors.
  std::vector<NamedArray> results;  ///< samebit's.

  /// Sets the errors, the status and the note, by the finding's precision. Returns the ONNX nodes involved.
  std::vector<const onnx::Node*> judge(LayerFinding& finding) const;
};

}  // namespace samebit::validation
