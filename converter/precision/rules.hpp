#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "converter/precision/plan.hpp"
#include "converter/precision/roles.hpp"

namespace samebit::precision {

/// The precision of each ONNX node that computes something during a run.
class NodePrecisions {
 public:
  /// `imported` has been through no pass, so each of its layers has one node. Fails on a rule that matches
  /// nothing in `source`, and warns of one that can have no effect.
  NodePrecisions(const PrecisionPlan& plan, const onnx::Graph& source, const Graph& imported,
                 std::span<const Role> roles, std::vector<std::string>& warnings);

  /// The widest among the layer's nodes.
  Precision of(const Layer& layer) const;

 private:
  std::map<std::pair<std::string, std::string>, Precision> by_name_and_type_;
};

}  // namespace samebit::precision
