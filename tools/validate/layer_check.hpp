#pragma once

#include <vector>

#include "runtime/graph/graph.hpp"
#include "tools/io/npz.hpp"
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

/// The outputs of `graph`, as float64 gives them from its inputs.
float64::Evaluation evaluate_outputs(const onnx::Model& model, const Graph& graph,
                                     std::span<const Tensor> inputs, const float64::Rounding& rounding);

/// For a reference that has only outputs: whether they are what the model gives, closely, when some integers
/// inside it are rounded another way that the specification allows. `references` is null where one is
/// missing.
bool differs_by_integer_rounding(const onnx::Model& model, const Graph& graph, std::span<const Tensor> inputs,
                                 std::span<const Tensor> references);

}  // namespace samebit::validation
