#include "converter/builder/node_order.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "runtime/base/failure.hpp"

namespace samebit::building {
namespace {

using Names = std::vector<std::string_view>;

/// The node's inputs, and what its subgraphs take from outside themselves.
Names reads_of(const onnx::Node& node) {
  Names reads(node.inputs.begin(), node.inputs.end());
  for (const onnx::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    Names inner;
    std::unordered_set<std::string_view> own;
    for (const onnx::ValueInfo& input : attribute.graph->inputs) own.insert(input.name);
    for (const onnx::NamedTensor& tensor : attribute.graph->initializers) own.insert(tensor.name);
    for (const onnx::ValueInfo& output : attribute.graph->outputs) inner.push_back(output.name);
    for (const onnx::Node& each : attribute.graph->nodes) {
      own.insert(each.outputs.begin(), each.outputs.end());
      for (const std::string_view name : reads_of(each)) inner.push_back(name);
    }
    std::copy_if(inner.begin(), inner.end(), std::back_inserter(reads),
                 [&](std::string_view name) { return !own.contains(name); });
  }
  return reads;
}

std::unordered_map<std::string_view, size_t> producers_of(const std::vector<onnx::Node>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].outputs) {
      if (name.empty()) continue;
      const auto [first, is_new] = producers.emplace(name, index);
      require(is_new, "the tensor \"", name, "\" is an output of both ", nodes[first->second].type, " \"",
              nodes[first->second].label(), "\" and ", nodes[index].type, " \"", nodes[index].label(), "\"");
    }
  }
  return producers;
}

}  // namespace

NodeOrder order_nodes(const std::vector<onnx::Node>& nodes, const std::vector<std::string>& wanted) {
  const auto producers = producers_of(nodes);
  NodeOrder order;
  std::vector<bool> used(nodes.size());
  std::vector<int> waiting_for(nodes.size());
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;

  Names pending(wanted.begin(), wanted.end());
  while (!pending.empty()) {
    const auto producer = producers.find(pending.back());
    order.needed.insert(pending.back());
    pending.pop_back();
    if (producer == producers.end() || used[producer->second]) continue;
    const size_t index = producer->second;
    used[index] = true;
    for (const std::string_view name : reads_of(nodes[index])) {
      pending.push_back(name);
      if (const auto source = producers.find(name); source != producers.end()) {
        readers[source->second].push_back(index);
        ++waiting_for[index];
      }
    }
    if (waiting_for[index] == 0) ready.push(index);
  }
  order.needed.erase("");

  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    order.nodes.push_back(&nodes[index]);
    for (const size_t reader : readers[index]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    require(waiting_for[index] == 0, "the graph has a cycle at or before ", nodes[index].type, " \"",
            nodes[index].label(), "\"");
  }
  return order;
}

}  // namespace samebit::building
