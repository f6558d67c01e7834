#include "tools/validate/models.hpp"

#include <algorithm>

#include "runtime/primitives/precision.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/model_file.hpp"
#include "tools/text/table.hpp"

namespace samebit::validation {

ConvertOptions options_like(const Graph& deployed) {
  ConvertOptions options{.outputs = names_of(deployed.outputs)};
  for (const GraphInput& input : deployed.inputs) {
    if (input.shape && input.shape->rank() > 0) options.input_shapes.emplace_back(input.name, *input.shape);
  }
  options.plan.names_fallback =
      std::ranges::none_of(deployed.layers, computes_in_integers, &Layer::precision);
  return options;
}

Graph convert_alike(const onnx::Model& onnx, const Graph& deployed, const Request& request) {
  Result<Conversion> alike = capture([&] { return convert(onnx, options_like(deployed)); });
  if (alike && alike->graph.inputs.size() == deployed.inputs.size()) return std::move(alike->graph);
  const Graph plain = convert(onnx, {}).graph;
  const auto signature = [](const Graph& graph) {
    std::vector<std::string> inputs;
    for (const GraphInput& input : graph.inputs)
      inputs.push_back(text("\"", input.name, "\" ", input.shape.value_or(Shape())));
    return text("takes ", join(inputs, ", "), " and gives \"", join(names_of(graph.outputs), "\", \""), "\"");
  };
  fail(ErrorCode::kInvalidArgument, request.model, " was not converted from ", request.onnx, ": it ",
       signature(deployed), ", and the ONNX model ", signature(plain));
}

Model model_to_validate(const Request& request, const onnx::Model& onnx, std::vector<std::string>& warnings) {
  if (!request.model.empty()) return open_model(request.model);
  Conversion conversion = convert(onnx, request.conversion);
  warnings = conversion.warnings;
  return Internals::make_model(std::move(conversion.graph));
}

}  // namespace samebit::validation
