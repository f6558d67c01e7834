#include "converter/precision/rules.hpp"

#include <algorithm>
#include <optional>

#include "converter/options/model_names.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/primitives/int8.hpp"

namespace samebit::precision {

NodePrecisions::NodePrecisions(const ConversionPlan& plan, const onnx::Graph& source, const Graph& imported,
                               std::span<const Role> roles, std::vector<std::string>& warnings) {
  const auto precision_of = [&](size_t index) -> Precision& {
    const Origin& origin = imported.layers[index].origins.front();
    return by_name_and_type_[{origin.node, origin.type}];
  };
  const auto assign = [&](size_t index, Precision precision) {
    if (roles[index] != Role::kFixed) precision_of(index) = precision;
  };
  for (size_t index = 0; index < roles.size(); ++index) assign(index, plan.fallback);

  const ModelNames names(source, imported);
  for (const PrecisionRule& rule : plan.rules) {
    const std::set<size_t> layers = names.find(rule.pattern, "the precision rule");
    for (const size_t index : layers) {
      assign(index, rule.precision);
      ruled_.insert(imported.layers[index].origins.front().node);
    }
    if (computes_in_integers(rule.precision)) {
      if (std::ranges::none_of(
              layers, [&](size_t index) { return has_dot_products(imported.layers[index].primitive); })) {
        warnings.push_back(text("the precision rule \"", rule.pattern,
                                "\" makes nothing int8: only convolutions and matrix products can be"));
      }
      continue;
    }
    const auto has = [&](Role role) {
      return std::any_of(layers.begin(), layers.end(), [&](size_t index) { return roles[index] == role; });
    };
    const bool applies = has(Role::kData) || (plan.is_first_tuning && has(Role::kWideInside));
    if (applies || (!is_reduced(rule.precision) && !layers.empty())) continue;
    const char* cause = "computes no float32 data during a run";
    if (has(Role::kCoordinates)) cause = "computes coordinates or indices, which stay fp32";
    if (has(Role::kWideInside)) cause = "could overflow inside, and so stays fp32";
    warnings.push_back(
        text("the precision rule \"", rule.pattern, "\" has no effect: what it matches ", cause));
  }
  for (size_t index = 0; index < roles.size(); ++index) {
    const Origin& origin = imported.layers[index].origins.front();
    if (roles[index] == Role::kFixed) continue;
    const bool is_int8 = computes_in_integers(precision_of(index));
    if (!is_int8 && (plan.names_fallback || ruled_.contains(origin.node))) floats_.insert(origin.node);
    const bool is_wide = roles[index] == Role::kWideInside && !is_int8;
    if (is_wide && is_reduced(precision_of(index))) at_risk_.insert(origin.node);
    if (roles[index] == Role::kCoordinates || (is_wide && !plan.is_first_tuning))
      assign(index, Precision::kFp32);
  }
}

Precision NodePrecisions::of(const Layer& layer) const {
  std::optional<Precision> chosen;
  for (const Origin& origin : layer.origins) {
    const auto found = by_name_and_type_.find({origin.node, origin.type});
    if (found != by_name_and_type_.end() && !computes_in_integers(found->second))
      chosen = widest(chosen.value_or(found->second), found->second);
  }
  return chosen.value_or(Precision::kFp32);
}

bool NodePrecisions::wants_int8(const Layer& layer) const {
  const auto found = by_name_and_type_.find({layer.origins.front().node, layer.origins.front().type});
  return found != by_name_and_type_.end() && computes_in_integers(found->second);
}

}  // namespace samebit::precision
