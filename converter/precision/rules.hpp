#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "converter/options/plan.hpp"
#include "converter/precision/roles.hpp"

namespace samebit::precision {

/// The precision of each ONNX node that computes something during a run.
class NodePrecisions {
 public:
  /// `imported` has been through no pass, so each of its layers has one node. Fails on a rule that matches
  /// nothing in `source`, and warns of one that can have no effect.
  NodePrecisions(const ConversionPlan& plan, const onnx::Graph& source, const Graph& imported,
                 std::span<const Role> roles, std::vector<std::string>& warnings);

  /// The widest among the layer's nodes that are not to be int8, or else fp32.
  Precision of(const Layer& layer) const;

  /// Whether the node that gave the layer its primitive is to be int8, and whether a rule says so.
  bool wants_int8(const Layer& layer) const;
  bool has_rule(const Layer& layer) const { return ruled_.contains(layer.origins.front().node); }
  /// The nodes that the plan asks a float precision of.
  const std::set<std::string>& floats() const { return floats_; }
  /// How many nodes could overflow inside at the precision that the plan gives them.
  int64_t at_risk() const { return std::ssize(at_risk_); }

 private:
  std::map<std::pair<std::string, std::string>, Precision> by_name_and_type_;
  std::set<std::string> at_risk_, ruled_, floats_;
};

}  // namespace samebit::precision
