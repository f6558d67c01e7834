#include "converter/precision/apply.hpp"

#include <algorithm>

#include "converter/passes/passes.hpp"
#include "converter/precision/fences.hpp"
#include "converter/precision/weights.hpp"
#include "runtime/graph/failure.hpp"
#include "runtime/primitives/constants.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit {
namespace {

using namespace precision;

void assign_precisions(const NodePrecisions& nodes, const PrecisionPlan& plan, Conversion& conversion) {
  Graph& graph = conversion.graph;
  const std::vector<Role> roles = layer_roles(graph);
  const std::vector<Tensor> constants = evaluate_constants(graph);
  for (size_t index = 0; index < roles.size(); ++index) {
    if (roles[index] != Role::kData) continue;
    Layer& layer = graph.layers[index];
    std::string cause;
    for (layer.precision = nodes.of(layer); layer.precision != Precision::kFp32;) {
      const std::string found = misfit(graph, layer, layer.precision, constants);
      if (found.empty()) break;
      cause = found;
      layer.precision = layer.precision == Precision::kFp16Math ? Precision::kFp16 : Precision::kFp32;
    }
    if (!cause.empty())
      conversion.warnings.push_back(text(layer.label(), " stays ", name_of(layer.precision), ": ", cause));
    set_precision(layer, layer.precision, plan.block);
  }
  const int64_t wide = std::count(roles.begin(), roles.end(), Role::kCoordinates);
  if (wide > 0 && plan.fallback != Precision::kFp32) {
    conversion.notes.push_back(
        text("kept fp32 for coordinates and indices, in ", wide, wide == 1 ? " layer" : " layers"));
  }
}

}  // namespace

void set_precision(Layer& layer, Precision chosen, uint16_t block) {
  layer.precision = chosen;
  if (chosen != Precision::kFp16Math) return;
  layer.block = block;
  if (auto* conv = layer.as<op::Conv>()) conv->algorithm = op::Algorithm::Direct;
}

void optimize_with_precisions(const onnx::Model& model, const ConvertOptions& options,
                              Conversion& conversion) {
  const PrecisionPlan& plan = options.precision;
  if (plan.fallback == Precision::kFp32 && plan.rules.empty()) {
    if (options.optimize) optimize(conversion);
    return;
  }
  const std::vector<Role> roles = layer_roles(conversion.graph);
  const NodePrecisions nodes(plan, model.graph, conversion.graph, roles, conversion.warnings);
  if (options.optimize) {
    put_up_fences(conversion.graph, roles, nodes);
    optimize(conversion);
    take_down_fences(conversion.graph, nodes);
  }
  assign_precisions(nodes, plan, conversion);
  narrow_weights(conversion.graph);
}

}  // namespace samebit
