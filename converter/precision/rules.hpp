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

  /// The widest among the layer's nodes.
  Precision of(const Layer& layer) const;
  /// How many nodes could overflow inside at the precision that the plan gives them.
  int64_t at_risk() const { return std::ssize(at_risk_); }

 private:
  std::map<std::pair<std::string, std::string>, Precision> by_name_and_type_;
  std::set<std::string> at_risk_;
};

}  // namespace samebit::precision
