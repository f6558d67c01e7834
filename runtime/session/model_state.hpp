#pragma once

#include <vector>

#include "runtime/plan/backend.hpp"
#include "runtime/session/segments.hpp"
#include "samebit/model.hpp"

namespace samebit {

/// All that a model's sessions share.
struct LoadedModel {
  /// Verifies the graph.
  explicit LoadedModel(Graph source, bool is_body = false);

  Graph graph;
  Limits limits;  ///< Those that it was loaded under. Each session has limits of as much.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// By ValueId: the file's constants, and what layers make of them alone, such as dequantised weights.
  std::vector<Tensor> constants;
  std::vector<Segment> segments;
  std::vector<std::unique_ptr<const LoadedModel>> bodies;  ///< By segment; null but for a loop.
  mutable WeightCache cpu_weights{graph.layers.size()};    ///< Each GPU keeps its own.
};

/// The one that `options.device` names. For "auto" that is the CPU, until the first run has chosen.
std::unique_ptr<Backend> open_backend(const LoadedModel& model, const SessionOptions& options);

struct Model::State : LoadedModel {
  using LoadedModel::LoadedModel;
};

}  // namespace samebit
