#include "converter/import_graph.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "converter/builder/node_order.hpp"
#include "converter/builder/problems.hpp"
#include "converter/builder/scope.hpp"
#include "converter/importers/table.hpp"
#include "runtime/base/limits.hpp"

namespace samebit {
namespace {

using namespace building;

/// What the nodes of the main graph or of one call of a function share, with their branches.
struct Frame {
  const onnx::Opsets& opsets;
  std::string prefix;                      ///< Of the nodes' names: the path of calls that led here.
  std::vector<onnx::Attribute> arguments;  ///< The call's attributes, then the function's defaults.
  int depth = 0;
  std::vector<const onnx::Function*> calls;  ///< Those that are under way.
};

/// The node with the caller's values in the attributes that refer to them. Those without one are dropped.
onnx::Node with_arguments(onnx::Node node, const Frame& frame) {
  for (onnx::Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) continue;
    const auto argument =
        std::find_if(frame.arguments.begin(), frame.arguments.end(),
                     [&](const onnx::Attribute& each) { return each.name == attribute.reference; });
    if (argument == frame.arguments.end()) continue;
    std::string name = std::move(attribute.name);
    attribute = *argument;
    attribute.name = std::move(name);
  }
  std::erase_if(node.attributes, [](const onnx::Attribute& each) { return !each.reference.empty(); });
  return node;
}

std::vector<Operand> find_all(Scope& scope, const std::vector<std::string>& names) {
  std::vector<Operand> operands;
  operands.reserve(names.size());
  for (const std::string& name : names) operands.push_back(scope.find(name));
  return operands;
}

class GraphImporter {
 public:
  GraphImporter(const onnx::Model& model, bool keeps_integers) : model_(model), builder_(keeps_integers) {}

  Conversion run(const std::vector<GraphInput>& inputs, const std::vector<std::string>& outputs) {
    Scope scope(builder_, true);
    for (const onnx::ValueInfo& input : model_.graph.inputs) {
      if (!onnx::data_type_of(input.element_type)) scope.bind_unsupported(input.name, input.element_type);
    }
    for (const GraphInput& input : inputs) scope.bind(input.name, {builder_.input(input), input.type});
    scope.bind(model_.graph.initializers);
    import_nodes(model_.graph.nodes, outputs, scope, {model_.opsets});

    std::vector<GraphOutput> results;
    for (const std::string& name : outputs) {
      try {
        results.push_back({name, import_output(name, scope).id});
      } catch (const Failure& failure) {
        problems_.add({name, "output"}, failure.error());
      }
    }
    problems_.raise();
    return {.graph = builder_.finish(std::move(results)), .warnings = std::move(warnings_)};
  }

 private:
  /// A float16 output is rounded here, and the rounded value takes over the name.
  Ref import_output(const std::string& name, Scope& scope) {
    const Origin own = {name, "Cast"};
    builder_.set_origin(own);
    require(scope.has(name), "no node gives it");
    const auto [value, declared, sequence] = scope.find(name);
    if (sequence) fail(ErrorCode::kUnsupported, "it is a sequence, and a model's outputs must be tensors");
    require(static_cast<bool>(value), "no node gives it");
    if (value.id == kLost || declared == value.type()) return value;
    builder_.set_origin(builder_.origin_of(value).value_or(own));
    const Ref rounded = cast(value, declared);
    if (builder_.name(value) == name) std::swap(builder_.name(value), builder_.name(rounded));
    return rounded;
  }

  void import_nodes(const std::vector<onnx::Node>& nodes, const std::vector<std::string>& outputs,
                    Scope& scope, const Frame& frame) {
    require_within(Limit::kNesting, frame.depth, "functions, branches and loops are nested ", frame.depth,
                   " deep");
    const NodeOrder order = order_nodes(nodes, outputs);
    for (const onnx::Node* node : order.nodes) {
      // Functions that each call the next twice make a small file into a graph of any size.
      ++node_count_;
      require_within(Limit::kNodes, node_count_, "with its functions inlined, the model has ", node_count_,
                     " nodes or more");
      std::vector<bool> wanted;
      for (const std::string& name : node->outputs) wanted.push_back(order.needed.contains(name));
      const std::vector<Operand> results = import_node(with_arguments(*node, frame), wanted, scope, frame);
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i]) scope.bind(node->outputs[i], results[i]);
      }
    }
  }

  /// Fails only beyond a limit. Any other problem is noted, and the outputs are lost, so that later nodes can
  /// still be checked.
  std::vector<Operand> import_node(const onnx::Node& node, const std::vector<bool>& wanted, Scope& scope,
                                   const Frame& frame) {
    const Origin origin = {frame.prefix + node.label(), node.type};
    Builder& builder = scope.builder();
    builder.set_origin(origin);
    Node::Outcome outcome;
    bool finished = false;
    try {
      const importers::Importer* importer = importers::find_importer(node.domain, node.type);
      if (const onnx::Function* function = importer ? nullptr : find_function(node)) {
        outcome.outputs = call(*function, node, scope, frame);
      } else if (check_listed(importer, node, frame.opsets, outcome)) {
        const auto import_graph = [&](const onnx::Graph& graph, const Node::Entry& entry) {
          return subgraph(graph, scope, entry, frame, origin);
        };
        Node view(node, frame.opsets.at(node.domain), builder, find_all(scope, node.inputs), wanted,
                  import_graph, outcome);
        importer->import(view);
        if (outcome.unsupported.empty()) view.check_complete();
      }
      finished = outcome.unsupported.empty();
    } catch (const Failure& failure) {
      if (failure.error().code == ErrorCode::kLimit) {
        // Only the innermost node is named.
        if (std::exchange(is_beyond_limit_, true)) throw;
        throw Failure(labelled(origin, failure.error()));
      }
      problems_.add(origin, failure.error());
    } catch (const LostInput&) {
      finished = false;
    }
    for (const std::string& message : outcome.unsupported) problems_.add_unsupported(origin, message);
    for (const std::string& message : outcome.warnings) {
      // A loop's body may be imported more than once.
      const std::string warning = text(origin.label(), ": ", message);
      if (given_warnings_.insert(warning).second) warnings_.push_back(warning);
    }
    return finished ? outcome.outputs : std::vector<Operand>(wanted.size(), {{&builder, kLost}});
  }

  /// Holds the node against the importer table. Returns whether its importer can run.
  static bool check_listed(const importers::Importer* importer, const onnx::Node& node,
                           const onnx::Opsets& opsets, Node::Outcome& outcome) {
    const std::string domain = node.domain.empty() ? "ai.onnx" : node.domain;
    if (importer == nullptr) {
      outcome.unsupported.push_back(node.domain.empty()
                                        ? "the operator is not supported"
                                        : text("the operator is not supported (domain ", domain, ")"));
      return false;
    }
    const auto opset = opsets.find(node.domain);
    require(opset != opsets.end(), "the model does not say which opset of ", domain, " it uses");
    if (opset->second < importer->since) {
      outcome.unsupported.push_back(text("the operator is supported from opset ", importer->since,
                                         ", and the model has opset ", opset->second));
      return false;
    }
    for (const onnx::Attribute& attribute : node.attributes) {
      if (importer->handles(attribute.name)) continue;
      outcome.unsupported.push_back(text("the attribute ", attribute.name, " is not supported"));
    }
    return true;
  }

  const onnx::Function* find_function(const onnx::Node& node) const {
    const auto found =
        std::find_if(model_.functions.begin(), model_.functions.end(), [&](const onnx::Function& each) {
          return each.name == node.type && each.domain == node.domain && each.overload == node.overload;
        });
    return found == model_.functions.end() ? nullptr : &*found;
  }

  std::vector<Operand> call(const onnx::Function& function, const onnx::Node& node, Scope& caller,
                            const Frame& frame) {
    require(node.inputs.size() <= function.inputs.size() && node.outputs.size() <= function.outputs.size(),
            "it has more inputs or outputs than its function");
    require(std::find(frame.calls.begin(), frame.calls.end(), &function) == frame.calls.end(),
            "its function calls itself");
    Scope scope(caller.builder(), false);
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      scope.bind(function.inputs[i], caller.find(i < node.inputs.size() ? node.inputs[i] : ""));
    }
    onnx::Opsets opsets = function.opsets;
    opsets.insert(model_.opsets.begin(), model_.opsets.end());
    Frame inner = {opsets, text(frame.prefix, node.label(), "/"), node.attributes, frame.depth + 1,
                   frame.calls};
    inner.calls.push_back(&function);
    inner.arguments.insert(inner.arguments.end(), function.defaults.begin(), function.defaults.end());
    std::vector<std::string> outputs = function.outputs;
    outputs.resize(node.outputs.size());
    import_nodes(function.nodes, outputs, scope, inner);
    return find_all(scope, outputs);
  }

  std::vector<Operand> subgraph(const onnx::Graph& graph, Scope& parent, const Node::Entry& entry,
                                Frame frame, const Origin& origin) {
    std::vector<std::string> outputs;
    for (const onnx::ValueInfo& output : graph.outputs) outputs.push_back(output.name);
    Scope scope(parent, entry);
    scope.bind(graph.initializers);
    for (size_t i = 0; i < entry.inputs.size(); ++i) scope.bind(graph.inputs[i].name, entry.inputs[i]);
    ++frame.depth;
    import_nodes(graph.nodes, outputs, scope, frame);
    scope.builder().set_origin(origin);
    return find_all(scope, outputs);
  }

  const onnx::Model& model_;
  Builder builder_;
  Problems problems_;
  std::vector<std::string> warnings_;
  std::set<std::string> given_warnings_;
  uint64_t node_count_ = 0;
  bool is_beyond_limit_ = false;
};

}  // namespace

Conversion import_graph(const onnx::Model& model, const std::vector<GraphInput>& inputs,
                        const std::vector<std::string>& outputs, bool keeps_integers) {
  return GraphImporter(model, keeps_integers).run(inputs, outputs);
}

}  // namespace samebit
