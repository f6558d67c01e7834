#include "tools/task/quantized_ends.hpp"

#include <algorithm>
#include <set>

#include "runtime/primitives/arithmetic.hpp"

namespace samebit::tasks {
namespace {

bool only_moves(const onnx::Node& node) {
  constexpr std::string_view kMoves[] = {"Concat",  "DepthToSpace", "Flatten",  "Identity",     "MaxPool",
                                         "Reshape", "Resize",       "Slice",    "SpaceToDepth", "Split",
                                         "Squeeze", "Transpose",    "Unsqueeze"};
  return !node.inputs.empty() && std::ranges::count(kMoves, node.type) > 0;
}

/// From a node's input at `first`, which is a scale, and the one after it.
std::optional<Quantization> parameters_at(const onnx::Graph& graph, const onnx::Node& node, size_t first) {
  const auto input = [&](size_t i) { return i < node.inputs.size() ? node.inputs[i] : ""; };
  const std::optional<float> scale = scalar_named(graph, input(first));
  const std::optional<float> zero_point =
      input(first + 1).empty() ? 0 : scalar_named(graph, input(first + 1));
  return scale && zero_point ? std::optional(Quantization{*scale, *zero_point}) : std::nullopt;
}

/// Where an operator that gives bytes has their scale among its inputs.
std::optional<size_t> place_of_output_scale(const onnx::Node& node) {
  if (node.type == "QuantizeLinear") return 1;
  if (node.type == "QLinearConcat") return 0;
  if (node.type == "QGemm" || node.type == "QLinearWhere") return 7;
  if (node.type == "QLinearConv" || node.type == "QLinearMatMul" || node.type == "QLinearAdd" ||
      node.type == "QLinearMul")
    return 6;
  return node.type.starts_with("QLinear") ? std::optional<size_t>(3) : std::nullopt;
}

}  // namespace

std::optional<float> scalar_named(const onnx::Graph& graph, const std::string& name) {
  const auto initializer = std::ranges::find(graph.initializers, name, &onnx::NamedTensor::name);
  Tensor value = initializer == graph.initializers.end() ? Tensor() : initializer->value;
  for (const onnx::Node& node : graph.nodes) {
    if (node.type == "Constant" && node.outputs == std::vector{name} && node.attribute("value"))
      value = node.attribute("value")->tensor.value;
  }
  return value && value.count() == 1 ? std::optional(load_as<float>(value, 0)) : std::nullopt;
}

std::optional<Quantization> quantization_of_input(const onnx::Graph& graph, const std::string& name) {
  std::set<std::string> moved = {name};
  for (const onnx::Node& node : graph.nodes) {
    if (node.inputs.empty() || !moved.contains(node.inputs[0])) continue;
    if (node.type == "DequantizeLinear" || node.type == "QLinearConv") return parameters_at(graph, node, 1);
    if (only_moves(node)) moved.insert(node.outputs.begin(), node.outputs.end());
  }
  return std::nullopt;
}

std::optional<Quantization> quantization_of_output(const onnx::Graph& graph, const std::string& name) {
  std::optional<Quantization> found;
  std::set<std::string> seen;
  for (std::vector<std::string> open = {name}; !open.empty();) {
    const std::string tensor = open.back();
    open.pop_back();
    if (!seen.insert(tensor).second) continue;
    const auto node = std::ranges::find_if(
        graph.nodes, [&](const onnx::Node& each) { return std::ranges::count(each.outputs, tensor) > 0; });
    if (node == graph.nodes.end()) return std::nullopt;
    if (only_moves(*node)) {
      open.insert(open.end(), node->inputs.begin(),
                  node->type == "Concat" ? node->inputs.end() : node->inputs.begin() + 1);
      continue;
    }
    const std::optional<size_t> place = place_of_output_scale(*node);
    const std::optional<Quantization> own = place ? parameters_at(graph, *node, *place) : std::nullopt;
    if (!own || (found && own != found)) return std::nullopt;
    found = own;
  }
  return found;
}

}  // namespace samebit::tasks
