#include "tools/tune/units.hpp"

#include <map>
#include <numeric>

#include "converter/precision/extremes.hpp"
#include "converter/precision/half_math.hpp"
#include "converter/precision/roles.hpp"
#include "converter/precision/weights.hpp"
#include "converter/precision/wide_operators.hpp"
#include "runtime/primitives/evaluate.hpp"

namespace samebit::tuning {
namespace {

using precision::Role;

// A unit's gain adds these to its share of the weights: its share of the tensors that a run moves, and an
// even share, so that few layers are raised where many small ones would do as well.
constexpr double kTrafficWorth = 0.3;
constexpr double kLayerWorth = 0.1;

std::vector<Unit> group_layers(const Graph& graph, std::span<const Role> roles) {
  std::vector<size_t> leader(roles.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](size_t index) {
    while (leader[index] != index) index = leader[index] = leader[leader[index]];
    return index;
  };
  const auto counts = [&](size_t index) {
    return roles[index] == Role::kData || roles[index] == Role::kCoordinates;
  };
  std::map<std::string, size_t> first_layer;
  for (size_t index = 0; index < roles.size(); ++index) {
    if (!counts(index)) continue;
    for (const Origin& origin : graph.layers[index].origins) {
      leader[find(index)] = find(first_layer.try_emplace(origin.node, index).first->second);
    }
  }
  std::vector<Unit> units;
  std::map<size_t, size_t> unit_of_leader;
  for (size_t index = 0; index < roles.size(); ++index) {
    if (!counts(index)) continue;
    const auto [entry, is_new] = unit_of_leader.try_emplace(find(index), units.size());
    if (is_new) units.emplace_back();
    units[entry->second].layers.push_back(index);
  }
  return units;
}

void set_gains(const Graph& graph, std::span<const int64_t> elements, std::span<Unit> units) {
  std::vector<double> weights(units.size());
  std::vector<double> traffic(units.size());
  for (size_t u = 0; u < units.size(); ++u) {
    for (const size_t index : units[u].layers) {
      const Layer& layer = graph.layers[index];
      for (const ValueId id : precision::data_reads(layer)) {
        (graph.values[id].constant ? weights : traffic)[u] += static_cast<double>(elements[id]);
      }
      traffic[u] += static_cast<double>(elements[layer.outputs[0]]);
    }
  }
  const double all_weights = std::accumulate(weights.begin(), weights.end(), 1.0);
  const double all_traffic = std::accumulate(traffic.begin(), traffic.end(), 1.0);
  for (size_t u = 0; u < units.size(); ++u) {
    units[u].gain = weights[u] / all_weights + kTrafficWorth * traffic[u] / all_traffic +
                    kLayerWorth / static_cast<double>(units.size());
  }
}

}  // namespace

void Unit::keep_at(Precision at_least, const std::string& reason) {
  if (!is_wider(at_least, floor)) return;
  floor = at_least;
  why_floor = reason;
}

std::vector<Unit> find_units(const Graph& graph, std::span<const int64_t> elements, Precision lowest) {
  const std::vector<Role> roles = precision::layer_roles(graph);
  const std::vector<Tensor> constants = evaluate_constants(graph);
  const std::vector<precision::Floor> floors =
      precision::floors_for_extremes(graph, constants, ConverterVersion::kNewest);
  std::vector<Unit> units = group_layers(graph, roles);
  set_gains(graph, elements, units);
  for (Unit& unit : units) {
    unit.floor = lowest;
    for (const size_t index : unit.layers) {
      if (roles[index] == Role::kCoordinates)
        unit.keep_at(Precision::kFp32, "it computes coordinates or indices");
      for (const Precision tried : {Precision::kFp16, Precision::kFp16Math}) {
        const std::string cause = precision::misfit(graph, graph.layers[index], tried, constants);
        if (!cause.empty()) unit.keep_at(widened(tried), cause);
      }
      if (precision::is_in_wide_operator(graph.layers[index]))
        unit.keep_at(Precision::kFp32, "its operator could overflow fp16 inside");
      unit.keep_at(floors[index].precision, floors[index].cause);
    }
  }
  return units;
}

Graph with_precisions(Graph graph, std::span<const Unit> units) {
  const ConversionPlan newest;
  const precision::HalfMath half_math(graph, newest);
  for (const Unit& unit : units) {
    for (const size_t index : unit.layers) {
      half_math.set_precision(graph.layers[index], unit.precision);
    }
  }
  return graph;
}

std::vector<std::vector<std::string>> nodes_of_units(const Graph& graph, const Graph& imported,
                                                     std::span<const Unit> units) {
  std::vector<std::vector<std::string>> nodes(units.size());
  std::map<std::string, size_t> unit_of_node;
  const auto add = [&](const std::string& node, size_t unit) {
    if (unit_of_node.emplace(node, unit).second) nodes[unit].push_back(node);
  };
  for (size_t unit = 0; unit < units.size(); ++unit) {
    for (const size_t index : units[unit].layers) {
      for (const Origin& origin : graph.layers[index].origins) add(origin.node, unit);
    }
  }

  // A node that the passes did away with goes with the one before it. At another precision it would stay.
  const std::vector<Role> roles = precision::layer_roles(imported);
  std::map<ValueId, size_t> unit_of_value;
  for (size_t index = 0; index < roles.size(); ++index) {
    if (roles[index] == Role::kFixed) continue;
    const Layer& layer = imported.layers[index];
    const std::string& node = layer.origins.front().node;
    for (const ValueId id : layer.reads()) {
      if (const auto source = unit_of_value.find(id);
          source != unit_of_value.end() && roles[index] == Role::kData)
        add(node, source->second);
    }
    if (const auto own = unit_of_node.find(node); own != unit_of_node.end())
      unit_of_value[layer.outputs[0]] = own->second;
  }
  return nodes;
}

std::vector<PlanEntry> plan_entries(const Graph& graph, const Graph& imported, std::span<const Unit> units,
                                    Precision lowest) {
  const std::vector<std::vector<std::string>> nodes = nodes_of_units(graph, imported, units);
  std::vector<PlanEntry> entries;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (units[unit].precision == lowest) continue;
    entries.push_back({{}, units[unit].precision, units[unit].why});
    for (const std::string& node : nodes[unit]) entries.back().patterns.push_back(escape_pattern(node));
  }
  return entries;
}

}  // namespace samebit::tuning
