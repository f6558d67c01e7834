#include "converter/convert.hpp"

#include "converter/exact_products.hpp"
#include "converter/image_format.hpp"
#include "converter/import_graph.hpp"
#include "converter/importers/table.hpp"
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
  // A node may become several layers, and the file must open under the limits that it was made under.
  const size_t layers = conversion.graph.layers.size();
  require_within(Limit::kNodes, layers, "the model has ", layers, " layers");
  return conversion;
}

Conversion convert(const std::string& onnx_path, const ConvertOptions& options) {
  return convert(onnx::read_model(onnx_path), options);
}

}  // namespace samebit
