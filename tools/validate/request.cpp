#include "tools/validate/request.hpp"

#include "runtime/base/failure.hpp"
#include "tools/io/atomic_file.hpp"
#include "tools/io/load.hpp"
#include "tools/runner/idle_flags.hpp"

namespace samebit::validation {
namespace {

bool sets_colours(const ConvertOptions& options) {
  return !options.mean.empty() || !options.std.empty() || options.bgr;
}

}  // namespace

void check_request(const Request& request) {
  if (!request.reference.empty() && !request.save_reference.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "--reference reads a reference and --save-reference makes one; give only one");
  }
  const ConvertOptions& c = request.conversion;
  const bool converts = !c.outputs.empty() || sets_colours(c) || c.channels_last || !c.optimize ||
                        request.has_precisions || !c.plan.rules.empty() || !c.plan.convolutions.empty();
  if (converts && !request.model.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "--model is converted already; give flags such as --mean and --precision to "
         "`samebit convert`, or leave --model out");
  }
  for (const std::string& model : {request.onnx, request.model}) {
    if (is_same_file(model, request.report)) {
      fail(ErrorCode::kInvalidArgument, request.report,
           ": this is the model itself; name another file for the report");
    }
  }
}

std::vector<TensorInfo> shaped_inputs(const Model& model, const Request& request) {
  std::vector<TensorInfo> inputs(model.inputs().begin(), model.inputs().end());
  if (request.model.empty()) return inputs;
  for (const auto& [name, shape] : request.conversion.input_shapes) {
    TensorInfo& input = inputs[find_input(inputs, name)];
    if (!fits(shape, input)) {
      fail(ErrorCode::kInvalidArgument, "--input-shape gives ", shape, ", but input \"", input.name, "\" of ",
           request.model, " is ", *input.shape,
           "; only `samebit convert --input-shape` can change a fixed extent");
    }
    input.shape.emplace(shape.begin(), shape.end());
  }
  return inputs;
}

std::vector<std::string> idle_flags(const Request& request, bool has_image, bool has_tensor) {
  std::vector<std::string> warnings;
  if (request.images) warn_of_idle_image_flags(*request.images, has_image, warnings);
  warn_of_idle_session_flags(request.session, warnings);
  if (sets_colours(request.conversion) && has_tensor && !has_image) {
    warnings.emplace_back(
        "--mean, --std and --bgr have no effect on the inputs, since none is an image file; a tensor is "
        "taken as it is");
  }
  return warnings;
}

}  // namespace samebit::validation
