#include "runtime/graph/parts.hpp"

#include <algorithm>

#include "kernels/parts.hpp"
#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

/// It reads only what the file states, since a build may lack the shape rules of the graph's primitives.
struct PartFinder {
  std::vector<std::string> parts;

  void add(std::string_view part) {
    if (std::find(parts.begin(), parts.end(), part) == parts.end()) parts.emplace_back(part);
  }

  void add(DataType type) {
    if (type == DataType::kFloat16) add("fp16");
    if (size_of(type) == 1) add("bytes");
  }

  /// `filters` has no axes unless they are stored, along with any bias.
  void add_convolution(const Shape& filters, const std::vector<int64_t>& strides, int64_t groups,
                       bool is_transposed) {
    constexpr int64_t kThinChannels = 4;
    const bool is_general = filters.rank() < 3 || filters.rank() > 4 || strides.empty();
    const bool is_depthwise = !is_general && groups > 1 && filters[1] == 1;
    add("igemm");
    add("sparse_gemm");
    if (is_general) add("general_conv");
    if (is_general || is_depthwise) add("depthwise");
    if (is_general || filters[is_transposed ? 1 : 0] <= kThinChannels) add("thin_conv");
    if (is_depthwise)
      add(text("depthwise_", filters[filters.rank() - 1], "_by_", is_transposed ? 1 : strides.back()));
  }

  void add(const Graph& graph, const Layer& layer) {
    add(name_of(layer.primitive));
    if (layer.precision != Precision::kFp32) add(name_of(layer.precision));
    if (layer.precision == Precision::kFp16Math) add("fp16");
    if (layer.precision == Precision::kInt8) add("bytes");
    for (const Instruction& step : layer.expression) {
      add(step.type);
      if (step.type != DataType::kFloat32 || step.opcode == Opcode::kMod || step.opcode == Opcode::kFmod)
        add("typed");
      if (is_function(step.opcode) || step.opcode == Opcode::kHardSwish || step.opcode == Opcode::kPow)
        add(name_of(step.opcode));
    }
    const auto stored = [&](size_t input) {
      const bool exists =
          input < layer.inputs.size() && static_cast<size_t>(layer.inputs[input]) < graph.values.size();
      return exists ? &graph.values[layer.inputs[input]].constant : nullptr;
    };
    const Shape filters = stored(1) && *stored(1) && (!stored(2) || *stored(2)) ? stored(1)->shape : Shape();
    if (const auto* conv = layer.as<op::Conv>()) {
      add_convolution(filters, conv->strides, conv->groups, false);
      if (conv->algorithm == op::Algorithm::Winograd) add("winograd");
    }
    if (const auto* conv = layer.as<op::ConvTranspose>())
      add_convolution(filters, conv->strides, conv->groups, true);
    if (layer.as<op::DeformConv>()) add_convolution({}, {}, 1, false);
    if (layer.body) add(*layer.body);
  }

  void add(const Graph& graph) {
    if (graph.task) add("task");
    for (const GraphInput& input : graph.inputs) add(input.type);
    for (const Value& value : graph.values) {
      if (value.constant) add(value.constant.type);
    }
    for (const Layer& layer : graph.layers) add(graph, layer);
  }
};

}  // namespace

std::vector<std::string> parts_for(const Graph& graph) {
  PartFinder finder;
  finder.add("Elementwise");
  finder.add(graph);
  return std::move(finder.parts);
}

void require_parts(const Graph& graph) {
  std::string lacking;
  for (const std::string& part : parts_for(graph)) {
    if (!has_part(part)) lacking += text(lacking.empty() ? "" : ", ", part);
  }
  if (!lacking.empty()) {
    fail(ErrorCode::kUnsupported, "this library was built for other models, and lacks ", lacking,
         "; add this model to SAMEBIT_FOR_MODELS and build it again");
  }
}

}  // namespace samebit
