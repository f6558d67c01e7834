#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "samebit/session.hpp"
#include "tools/text/progress.hpp"
#include "tools/validate/findings.hpp"
#include "tools/validate/reference/stored.hpp"

/// Follows one run layer by layer.
namespace samebit::validation {

struct Subject {
  const onnx::Model& onnx;
  const Graph& graph;  ///< As deployed.
  const Graph& fresh;  ///< What the ONNX model converts to now; may be `graph` itself.
  SessionOptions options;
};

struct Examination {
  std::vector<LayerFinding> layers;
  bool other_weights = false;           ///< The first wrong layer has other weights than the ONNX file gives.
  std::optional<std::string> overflow;  ///< The layer where a NaN or infinity in an output began.
  std::optional<std::string> near_tie;  ///< The first node that chose otherwise than the reference.
  std::optional<std::string> any_choice;  ///< The first node that makes a choice from numbers at all.
};

/// The ONNX tensors that an examination wants from the reference.
std::vector<std::string> tensors_to_examine(const Subject& subject);

/// Runs each layer on what the layers before it gave, for the drift, and on the reference's inputs, for its
/// own error. A reference without layers leaves only the first run, which is then held against float64.
/// `outputs` are those of the whole model's run.
Examination examine(const Subject& subject, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                    const ReferenceRun& reference, const Progress& progress);

}  // namespace samebit::validation
