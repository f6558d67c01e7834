#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "converter/options/plan.hpp"
#include "runtime/graph/graph.hpp"

/// What goes into a conversion, and what comes out.
namespace samebit {

/// Measures these layers of a float graph on samples. It leaves out those that no sample reaches.
using Calibrator = std::function<Calibration(const Graph&, std::span<const Int8Candidate>,
                                             std::vector<std::string>& warnings)>;

namespace onnx {
struct Model;
}
struct ConvertOptions;
struct Conversion;

/// Gives a graph that has just been imported its task, and the format of its picture.
using TaskMaker = std::function<void(const onnx::Model&, const ConvertOptions&, Conversion&)>;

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

  ConversionPlan plan;
  Calibrator calibrator;  ///< If it is set, it replaces the plan's calibration.

  /// Each is an output, and the input that it becomes on a sequence's next frame.
  std::vector<std::pair<std::string, std::string>> states;
  TaskMaker task;
};

struct Conversion {
  Graph graph;
  std::vector<std::string> warnings;  ///< Things that the user should look into.
  std::vector<std::string> notes;     ///< Things that were done as designed, such as zeroing tiny weights.
};

}  // namespace samebit
