#include "converter/precision/rules.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "converter/model_names.hpp"
#include "runtime/graph/failure.hpp"

namespace samebit::precision {

NodePrecisions::NodePrecisions(const PrecisionPlan& plan, const onnx::Graph& source, const Graph& imported,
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
    for (const size_t index : layers) assign(index, rule.precision);
    const auto has = [&](Role role) {
      return std::any_of(layers.begin(), layers.end(), [&](size_t index) { return roles[index] == role; });
    };
    if (has(Role::kData) || (rule.precision == Precision::kFp32 && !layers.empty())) continue;
    const char* cause = "computes no float32 data during a run";
    if (has(Role::kCoordinates)) cause = "computes coordinates or indices, which stay fp32";
    if (has(Role::kWideInside)) cause = "could overflow inside, and so stays fp32";
    warnings.push_back(
        text("the precision rule \"", rule.pattern, "\" has no effect: what it matches ", cause));
  }
  for (size_t index = 0; index < roles.size(); ++index) {
    if (roles[index] == Role::kWideInside && precision_of(index) != Precision::kFp32) ++kept_wide_;
    if (roles[index] == Role::kCoordinates || roles[index] == Role::kWideInside)
      assign(index, Precision::kFp32);
  }
}

Precision NodePrecisions::of(const Layer& layer) const {
  std::optional<Precision> widest;
  for (const Origin& origin : layer.origins) {
    const auto found = by_name_and_type_.find({origin.node, origin.type});
    if (found != by_name_and_type_.end()) widest = std::min(widest.value_or(found->second), found->second);
  }
  return widest.value_or(Precision::kFp32);
}

}  // namespace samebit::precision
