#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "runtime/graph/graph.hpp"

namespace samebit {

/// Finds the layers that a user means by the names of an ONNX model's nodes, operators and tensors.
class ModelNames {
 public:
  /// `graph` has been through no pass, so each of its layers has one node.
  ModelNames(const onnx::Graph& source, const Graph& graph);

  /// The layers' indices. A pattern is a glob (`*`, `?`, and `\` to escape) over node names, or over tensor
  /// names if it matches no node. After `op:` it is over operator types, and after `tensor:` over tensor
  /// names alone. If it matches no name, this fails with a message that begins with `rule`.
  std::set<size_t> find(const std::string& pattern, const char* rule) const;

 private:
  /// The layers that each name stands for; none, for a part of the model that conversion has done away with.
  using Names = std::map<std::string, std::vector<size_t>>;

  void add_folded_names(const onnx::Graph& source);

  Names nodes_;
  Names types_;
  Names tensors_;
};

}  // namespace samebit
