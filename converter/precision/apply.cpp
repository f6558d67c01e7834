#include "converter/precision/apply.hpp"

#include <algorithm>

#include "converter/options/notes.hpp"
#include "converter/precision/barriers.hpp"
#include "converter/precision/extremes.hpp"
#include "converter/precision/half_math.hpp"
#include "converter/precision/weights.hpp"
#include "converter/precision/wide_operators.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/evaluate.hpp"

namespace samebit {
namespace {

using namespace precision;

/// Widens the layer until its own weights and constants fit. Returns why, or nothing if they did already.
std::string widen_for_weights(const Graph& graph, std::span<const Tensor> constants, Layer& layer) {
  std::string cause;
  while (is_reduced(layer.precision)) {
    const std::string found = misfit(graph, layer, layer.precision, constants);
    if (found.empty()) break;
    cause = found;
    layer.precision = widened(layer.precision);
  }
  return cause;
}

void assign_precisions(const NodePrecisions& nodes, const ConversionPlan& plan, Conversion& conversion) {
  Graph& graph = conversion.graph;
  const std::vector<Role> roles = layer_roles(graph);
  const HalfMath half_math(graph, plan);
  const std::vector<Tensor> constants = evaluate_constants(graph);
  const std::vector<Floor> floors = floors_for_extremes(graph, constants, plan.converter);
  // A constant draws one warning, at the first layer that it widens. The layers after that one are counted.
  std::vector<bool> is_warned_of(graph.values.size());
  int64_t counted = 0;
  for (size_t index = 0; index < roles.size(); ++index) {
    if (roles[index] != Role::kData) continue;
    Layer& layer = graph.layers[index];
    layer.precision = nodes.of(layer);
    std::string cause = widen_for_weights(graph, constants, layer);
    const Floor& floor = floors[index];
    const bool is_later = std::ranges::any_of(layer.reads(), [&](ValueId id) { return is_warned_of[id]; });
    if (is_wider(floor.precision, layer.precision) && !plan.is_first_tuning) {
      layer.precision = floor.precision;
      if (!cause.empty() || (floor.is_for_constant && !is_later)) {
        cause = floor.cause;
      } else {
        ++counted;
      }
    }
    if (!cause.empty())
      conversion.warnings.push_back(text(layer.label(), " stays ", name_of(layer.precision), ": ", cause));
    is_warned_of[layer.outputs[0]] = floor.is_for_constant && (is_later || !cause.empty());
    half_math.set_precision(layer, layer.precision);
  }
  if (const int64_t wide = std::count(roles.begin(), roles.end(), Role::kCoordinates);
      wide > 0 && is_reduced(plan.fallback)) {
    conversion.notes.push_back(text("kept fp32 for coordinates and indices, in ", count_of(wide, "layer")));
  }
  if (nodes.at_risk() > 0) {
    const std::string which =
        text(count_of(nodes.at_risk(), "node"), ", such as norms, that could overflow fp16 inside");
    if (plan.is_first_tuning) {
      conversion.warnings.push_back(
          text("this plan was tuned by the first release. To keep its bits, it leaves fp16 in ", which,
               " on inputs unlike its samples; tune again to rule that out"));
    } else {
      note_correction(conversion, plan, "kept fp32 in " + which);
    }
  }
  if (counted > 0) {
    note_correction(
        conversion, plan,
        text("kept ", count_of(counted, "layer"), " wider, for squares or constants beyond fp16's range"));
  }
}

}  // namespace

void optimize_with_precisions(const onnx::Model& model, const ConvertOptions& options,
                              const PassOptions& passes, Conversion& conversion) {
  const ConversionPlan& plan = options.plan;
  if (!is_reduced(plan.fallback) && plan.rules.empty()) {
    if (options.optimize) optimize(conversion, passes);
    return;
  }
  std::vector<Role> roles = layer_roles(conversion.graph);
  mark_wide_operators(conversion.graph, options, roles);
  const NodePrecisions nodes(plan, model.graph, conversion.graph, roles, conversion.warnings);
  if (options.optimize) {
    add_barriers(conversion.graph, roles, nodes);
    optimize(conversion, passes);
    remove_barriers(conversion.graph, nodes);
  }
  assign_precisions(nodes, plan, conversion);
  narrow_weights(conversion.graph);
}

}  // namespace samebit
