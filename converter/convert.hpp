#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "converter/precision/plan.hpp"
#include "runtime/graph/graph.hpp"

namespace samebit {

namespace onnx {
struct Model;
}

struct ConvertOptions {
  /// Fixes or overrides the extents of inputs; kDynamic frees one. An empty name means the only input.
  std::vector<std::pair<std::string, Shape>> input_shapes;
  /// ONNX tensors to make the outputs, in place of the model's own.
  std::vector<std::string> outputs;

  /// How pictures become inputs. Recorded in the file; the graph is not changed.
  std::vector<float> mean;
  std::vector<float> std;
  bool bgr = false;
  std::optional<bool> channels_last;

  /// False leaves out the graph passes, to tell a fault in one from a fault elsewhere.
  bool optimize = true;

  PrecisionPlan precision;
};

struct Conversion {
  Graph graph;
  std::vector<std::string> warnings;  ///< Things that the user should look into.
  std::vector<std::string> notes;     ///< Things that were done as designed, such as zeroing tiny weights.
};

/// Reads, imports and optimises an ONNX file. Throws Failure.
Conversion convert(const std::string& onnx_path, const ConvertOptions& options);
/// The same, for a model that has been read already.
Conversion convert(const onnx::Model& model, const ConvertOptions& options);

}  // namespace samebit
