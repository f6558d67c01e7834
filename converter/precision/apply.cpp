#include "converter/precision/apply.hpp"

#include <algorithm>

#include "converter/options/notes.hpp"
#include "converter/precision/barriers.hpp"
#include "converter/precision/extremes.hpp"
#include "converter/precision/half_math.hpp"
#include "converter/precision/int8.hpp"
#include "converter/precision/weights.hpp"
#include "converter/precision/wide_operators.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/int8.hpp"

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
    Layer& layer = graph.layers[index];
    if (roles[index] != Role::kData || computes_in_integers(layer.precision)) continue;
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

/// The layers that the plan makes int8. Notes those that it asks that of in vain.
std::vector<Int8Candidate> choose_int8_layers(const NodePrecisions& nodes, Conversion& conversion) {
  const Graph& graph = conversion.graph;
  std::vector<Int8Candidate> chosen = int8_candidates(graph);
  std::erase_if(chosen, [&](const Int8Candidate& candidate) {
    return !nodes.wants_int8(graph.layers[candidate.layer]);
  });
  const auto asked = std::ranges::count_if(graph.layers, [&](const Layer& layer) {
    return has_dot_products(layer.primitive) && !computes_in_integers(layer.precision) &&
           nodes.wants_int8(layer);
  });
  if (const int64_t unfit = asked - std::ssize(chosen); unfit > 0) {
    conversion.notes.push_back(text("kept fp32 in ", count_of(unfit, "product"),
                                    " whose weights are not constant float32 ones that int8 can take"));
  }
  const auto thin = std::erase_if(chosen, [&](const Int8Candidate& candidate) {
    const Layer& layer = graph.layers[candidate.layer];
    return !nodes.has_rule(layer) && !gains_from_int8(graph, layer);
  });
  if (thin > 0) {
    conversion.notes.push_back(text("kept fp32 in ", count_of(static_cast<int64_t>(thin), "layer"),
                                    " that int8 would not make faster, such as depthwise convolutions"));
  }
  return chosen;
}

void assign_int8(const NodePrecisions& nodes, const ConvertOptions& options, Conversion& conversion) {
  std::vector<Int8Candidate> chosen = choose_int8_layers(nodes, conversion);
  Graph& graph = conversion.graph;
  const bool is_quantized = std::ranges::any_of(graph.layers, computes_in_integers, &Layer::precision);
  if (chosen.empty()) {
    if (options.calibrator || !is_quantized) {
      conversion.warnings.push_back(
          text("no layer was calibrated, since ",
               is_quantized ? "the model is quantized already" : "none can be int8 or would gain from it"));
    }
    return;
  }
  const Calibration calibration =
      options.calibrator ? options.calibrator(graph, chosen, conversion.warnings) : options.plan.calibration;
  std::erase_if(chosen, [&](const Int8Candidate& candidate) {
    if (calibration.contains(candidate.name)) return false;
    const std::string label = graph.layers[candidate.layer].label();
    if (!options.calibrator) {
      fail(ErrorCode::kInvalidArgument, "int8 needs samples of the model's real inputs",
           calibration.empty() ? "" : text(", since the plan has no calibration for ", label),
           ". Give about ten with --calibrate FILE..., as images, tensors or folders of them; or give a "
           "--plan that `samebit tune --lowest int8` wrote");
    }
    conversion.warnings.push_back(text(label, " stays fp32: no sample gave it finite inputs"));
    return true;
  });
  graph = with_int8(std::move(graph), chosen, calibration);
  // A tuned plan has spent its budget without this.
  if (options.calibrator)
    graph = with_half_weights(std::move(graph), [&](const Layer& layer) { return nodes.wants_int8(layer); });
}

}  // namespace

void optimize_with_precisions(const onnx::Model& model, const ConvertOptions& options,
                              passes::Constraints constraints, Conversion& conversion) {
  const ConversionPlan& plan = options.plan;
  const bool has_int8 = plan.has(computes_in_integers);
  if (has_int8 && plan.converter < ConverterVersion::k4) {
    fail(ErrorCode::kInvalidArgument, "int8 came with converter 4, and the plan is for converter ",
         static_cast<int>(plan.converter), "; write \"converter\": 4 in it");
  }
  if (options.calibrator && !has_int8)
    fail(ErrorCode::kInvalidArgument,
         "--calibrate is for int8, which no layer is asked to be; add --precision int8");
  if (!is_reduced(plan.fallback) && plan.rules.empty()) {
    if (options.optimize) optimize(conversion, constraints);
    return;
  }

  const auto loops =
      std::ranges::count_if(conversion.graph.layers, [](const Layer& layer) { return bool(layer.body); });
  if (loops > 0) conversion.notes.push_back(text("kept fp32 inside ", count_of(loops, "loop")));

  std::vector<Role> roles = layer_roles(conversion.graph);
  mark_wide_operators(conversion.graph, options, roles);
  const NodePrecisions nodes(plan, model.graph, conversion.graph, roles, conversion.warnings);
  constraints.floats = nodes.floats();
  if (options.optimize) {
    if (!has_int8) add_barriers(conversion.graph, roles, nodes);
    optimize(conversion, constraints);
    if (!has_int8) remove_barriers(conversion.graph, nodes);
  }
  assign_precisions(nodes, plan, conversion);
  if (has_int8) assign_int8(nodes, options, conversion);
  narrow_weights(conversion.graph);
}

}  // namespace samebit
