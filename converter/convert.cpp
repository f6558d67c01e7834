#include "converter/convert.hpp"

#include "converter/exact_products.hpp"
#include "converter/image_format.hpp"
#include "converter/import_graph.hpp"
#include "converter/importers/table.hpp"
#include "converter/onnx/header.hpp"
#include "converter/onnx/reader.hpp"
#include "converter/precision/apply.hpp"
#include "converter/signature.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/platform/float_mode.hpp"

namespace samebit {
namespace {

Conversion import_with_options(const onnx::Model& model, const ConvertOptions& options) {
  const std::vector<GraphInput> declared = declared_inputs(model.graph);
  const std::vector<std::string> outputs = output_names(model.graph, options);
  try {
    Conversion conversion =
        import_graph(model, with_input_shapes(declared, options), outputs, options.plan.keeps_integers());
    check_freed_extents(conversion.graph, declared);
    return conversion;
  } catch (const Failure& failure) {
    // The shapes are to blame only if the model converts without them.
    if (options.input_shapes.empty() || failure.error().code != ErrorCode::kInvalidModel ||
        !capture([&] { return import_graph(model, declared, outputs, false); })) {
      throw;
    }
    fail(ErrorCode::kInvalidArgument, "--input-shape gives a shape that the model forbids: ", failure.what());
  }
}

/// Whether most of its float weights are float16.
bool is_in_halves(const onnx::Graph& graph) {
  int64_t lead = 0;
  const auto count = [&](const Tensor& tensor) {
    if (tensor && is_float(tensor.type))
      lead += tensor.type == DataType::kFloat16 ? tensor.count() : -tensor.count();
  };
  for (const onnx::NamedTensor& tensor : graph.initializers) count(tensor.value);
  for (const onnx::Node& node : graph.nodes) {
    if (const onnx::Attribute* value = node.attribute("value")) count(value->tensor.value);
  }
  return lead > 0;
}

}  // namespace

Conversion convert(const onnx::Model& model, const ConvertOptions& options) {
  const DefaultFloatMode float_mode;
  Conversion conversion = import_with_options(model, options);
  if (const auto opset = model.opsets.find("");
      opset != model.opsets.end() && opset->second > importers::kNewestOpset) {
    conversion.warnings.insert(
        conversion.warnings.begin(),
        text("opset ", opset->second, " is newer than samebit knows; its operators are read as in opset ",
             importers::kNewestOpset, ", so validate the result"));
  }
  for (const auto& [output, input] : options.states) record_state(output, input, conversion.graph);
  options.task ? options.task(model, options, conversion) : record_image_format(options, conversion);
  const ExactProducts exact = find_exact_products(model, options.plan, conversion);
  optimize_with_precisions(
      model, options, {options.plan.converter, exact.unscaled, options.plan.keeps_integers()}, conversion);
  keep_direct(exact, options.plan, conversion);
  conversion.graph.onnx_header = onnx::write_header(model, conversion.graph, !options.input_shapes.empty());
  if (is_in_halves(model.graph) && !options.plan.names_fallback && options.plan.rules.empty()) {
    conversion.notes.emplace_back(
        "the model is in float16, and will run in fp32, which is more exact; --precision fp16 halves "
        "its file, and fp16-math computes in float16 too");
  }
  // A node may become several layers, and the file must open under the limits that it was made under.
  const size_t layers = conversion.graph.layers.size();
  require_within(Limit::kNodes, layers, "the model has ", layers, " layers");
  return conversion;
}

Conversion convert(const std::string& onnx_path, const ConvertOptions& options) {
  return convert(onnx::read_model(onnx_path), options);
}

}  // namespace samebit
