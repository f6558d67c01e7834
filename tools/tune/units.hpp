#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/primitives/infer.hpp"
#include "tools/io/plan_file.hpp"

namespace samebit::tuning {

/// Layers that share ONNX nodes. A plan speaks of nodes, so they can only have one precision between them.
struct Unit {
  std::vector<size_t> layers;
  double gain = 0;  ///< What reducing its precision is worth, mostly as a share of the model's weights.
  Precision floor = Precision::kFp32;  ///< The lowest that is safe, whatever the budget.
  std::string why_floor;
  Precision precision = Precision::kFp32;  ///< The present choice.
  std::string why;                         ///< Why that is no narrower.

  /// Its floor is that of the float precisions. int8 has these of its own.
  bool may_be_int8 = false;
  std::string why_not_int8;

  Precision lowest() const { return may_be_int8 ? Precision::kInt8 : floor; }

  /// Of several reasons for one floor, the first stays.
  void keep_at(Precision at_least, const std::string& reason);
};

/// The units of an fp32 graph that compute float32 numbers during a run, with the floors that the converter
/// would give them. `elements` has the size of each value in a run.
std::vector<Unit> find_units(const Graph& graph, std::span<const int64_t> elements, Precision lowest);

/// The graph with the units' precisions. It rounds like a conversion with `plan_entries`, without the cost.
Graph with_precisions(Graph graph, std::span<const Unit> units);

/// For each unit, the ONNX nodes that a plan must name to set its precision. `imported` is the graph before
/// the passes.
std::vector<std::vector<std::string>> nodes_of_units(const Graph& graph, const Graph& imported,
                                                     std::span<const Unit> units);

/// One entry for each unit above `lowest`.
std::vector<PlanEntry> plan_entries(const Graph& graph, const Graph& imported, std::span<const Unit> units,
                                    Precision lowest);

}  // namespace samebit::tuning
