#include "converter/signature.hpp"

#include <algorithm>
#include <unordered_set>

#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"
#include "runtime/primitives/infer.hpp"

namespace samebit {
namespace {

Shape with_dynamic_extents(Shape shape) {
  std::replace_if(
      shape.begin(), shape.end(), [](int64_t extent) { return extent < 1; }, kDynamic);
  return shape;
}

GraphInput& find_input(std::vector<GraphInput>& inputs, const std::string& name) {
  std::string all;
  for (GraphInput& input : inputs) {
    if (input.name == name || (name.empty() && inputs.size() == 1)) return input;
    all += text(all.empty() ? "\"" : ", \"", input.name, "\"");
  }
  fail(ErrorCode::kInvalidArgument, "--input-shape: ",
       name.empty() ? "say which input, as in NAME=1,3,224,224" : text("there is no input \"", name, "\""),
       "; the model has ", all.empty() ? "none" : all);
}

}  // namespace

std::vector<GraphInput> declared_inputs(const onnx::Graph& graph) {
  std::unordered_set<std::string_view> taken;
  for (const onnx::NamedTensor& tensor : graph.initializers) taken.insert(tensor.name);
  std::vector<GraphInput> inputs;
  for (const onnx::ValueInfo& info : graph.inputs) {
    const std::optional<DataType> type = onnx::data_type_of(info.element_type);
    if (!type || !taken.insert(info.name).second) continue;
    inputs.push_back({.name = info.name, .type = *type});
    if (info.shape) inputs.back().shape = with_dynamic_extents(Shape(*info.shape));
  }
  return inputs;
}

std::vector<GraphInput> with_input_shapes(std::vector<GraphInput> inputs, const ConvertOptions& options) {
  for (const auto& [name, shape] : options.input_shapes) {
    GraphInput& input = find_input(inputs, name);
    // Some exporters write an empty shape for one that they do not know.
    if (input.shape && input.shape->rank() != 0 && input.shape->rank() != shape.rank()) {
      fail(ErrorCode::kInvalidArgument, "--input-shape: input \"", input.name, "\" has ", input.shape->rank(),
           " axes, ", *input.shape, ", but ", shape, " has ", shape.rank());
    }
    input.shape = with_dynamic_extents(shape);
  }
  return inputs;
}

void check_freed_extents(const Graph& graph, const std::vector<GraphInput>& declared) {
  // Inference cannot fault a dynamic extent, so it is tried at twice its declared size, which keeps it
  // divisible by the model's strides.
  std::vector<Fact> facts;
  std::string tried;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const GraphInput& input = graph.inputs[i];
    Fact& fact = facts.emplace_back(Fact::of(input.type, input.shape.value_or(Shape{})));
    fact.ranked = input.shape.has_value();
    const Shape before = declared[i].shape.value_or(Shape{});
    for (int axis = 0; axis < before.rank(); ++axis) {
      if (fact.shape[axis] == kDynamic && before[axis] != kDynamic)
        fact.shape[axis] = checked_multiply(before[axis], 2);
    }
    if (fact.ranked && fact.shape != input.shape)
      tried += text(" with \"", input.name, "\" at ", fact.shape, ",");
  }
  if (tried.empty()) return;
  try {
    infer_graph(graph, facts);
  } catch (const Failure& failure) {
    fail(ErrorCode::kInvalidArgument, "--input-shape frees an extent that the model has built in:", tried,
         " ", failure.what());
  }
}

void record_state(const std::string& output, const std::string& input, Graph& graph) {
  const std::string where = text("--state ", output, "=", input, ": ");
  const auto find = [&](auto& tensors, const std::string& name, const char* kind) {
    std::vector<std::string> names;
    for (const auto& tensor : tensors) names.push_back(tensor.name);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      fail(ErrorCode::kInvalidArgument, where, "the model has no ", kind, " \"", name, "\"",
           did_you_mean(name, names), "\nA state is written OUTPUT=INPUT.");
    }
    return static_cast<int>(found - names.begin());
  };
  const int index = find(graph.outputs, output, "output");
  GraphInput& state = graph.inputs[find(graph.inputs, input, "input")];
  if (state.is_state()) fail(ErrorCode::kInvalidArgument, where, "that input is a state already");
  if (!state.shape) {
    fail(ErrorCode::kInvalidArgument, where,
         "the input states no shape, so it has none to start from; give one with --input-shape");
  }
  const Fact fact = infer_graph(graph)[graph.outputs[index].value];
  const auto agree = [](int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; };
  if (fact.type != state.type || (fact.ranked && !std::ranges::equal(fact.shape, *state.shape, agree))) {
    fail(ErrorCode::kInvalidArgument, where, "the output is ", fact.type, " ", fact.shape, ", and the input ",
         state.type, " ", *state.shape);
  }
  state.fed_by = index;
  state.fill = 0;
}

std::vector<std::string> output_names(const onnx::Graph& graph, const ConvertOptions& options) {
  std::vector<std::string> names = options.outputs;
  if (names.empty()) {
    for (const onnx::ValueInfo& output : graph.outputs) names.push_back(output.name);
    require(!names.empty(), "the model has no outputs; name some with --outputs");
  } else {
    std::vector<std::string> tensors;
    for (const onnx::ValueInfo& input : graph.inputs) tensors.push_back(input.name);
    for (const onnx::NamedTensor& tensor : graph.initializers) tensors.push_back(tensor.name);
    for (const onnx::Node& node : graph.nodes)
      tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
    std::erase(tensors, "");
    const std::unordered_set<std::string_view> known(tensors.begin(), tensors.end());
    for (const std::string& name : names) {
      if (known.contains(name)) continue;
      const auto node = std::find_if(graph.nodes.begin(), graph.nodes.end(), [&](const onnx::Node& each) {
        return each.name == name && !each.outputs.empty();
      });
      fail(ErrorCode::kInvalidArgument, "--outputs: the model has no tensor \"", name, "\"",
           node == graph.nodes.end()
               ? did_you_mean(name, tensors)
               : text("; that is a node, whose output is \"", node->outputs.front(), "\""));
    }
  }
  std::vector<std::string> unique;
  std::unordered_set<std::string_view> seen;
  std::copy_if(names.begin(), names.end(), std::back_inserter(unique),
               [&](const std::string& name) { return seen.insert(name).second; });
  return unique;
}

}  // namespace samebit
