#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "converter/builder/node.hpp"

namespace samebit::building {

/// The tensors that the nodes of a graph, a branch or a function's body can read, by name.
class Scope {
 public:
  /// The main graph gives its names to the values. A function's names are not the user's, and may repeat.
  Scope(Builder& builder, bool names_values) : builder_(builder), names_values_(names_values) {}
  /// A branch or the body of a loop, which sees its parent's tensors.
  Scope(Scope& parent, const Node::Entry& entry)
      : builder_(entry.body ? entry.body->builder : parent.builder_), parent_(&parent), entry_(entry) {}

  Builder& builder() const { return builder_; }

  void bind(const std::string& name, Operand operand);
  void bind(const std::vector<onnx::NamedTensor>& initializers);
  /// A tensor whose type samebit lacks. It is an error only if something reads it.
  void bind_unsupported(const std::string& name, int32_t element_type);

  bool has(const std::string& name) const { return operands_.contains(name) || unsupported_.contains(name); }
  /// The empty name gives an absent operand. Fails on a name that nothing binds.
  Operand find(const std::string& name);

 private:
  Builder& builder_;
  bool names_values_ = false;
  Scope* parent_ = nullptr;
  Node::Entry entry_;
  std::unordered_map<std::string, Operand> operands_;
  std::unordered_map<std::string, int32_t> unsupported_;
};

}  // namespace samebit::building
