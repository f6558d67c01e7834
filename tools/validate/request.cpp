#include "tools/validate/request.hpp"

#include "runtime/base/failure.hpp"
#include "tools/io/paths.hpp"
#include "tools/io/samples.hpp"
#include "tools/runner/idle_options.hpp"

namespace samebit::validation {
namespace {

bool sets_colours(const ConvertOptions& options) {
  return !options.mean.empty() || !options.std.empty() || options.bgr;
}

}  // namespace

void check_request(const Request& request) {
  check_budget(request.budget);
  refuse_automatic_device("validate", request.session.device);
  if (!request.reference.path.empty() && !request.save_reference.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "--reference reads a reference and --save-reference makes one; give only one");
  }
  const ConvertOptions& c = request.conversion;
  const bool converts = !c.outputs.empty() || sets_colours(c) || c.channels_last || !c.optimize ||
                        request.has_precisions || c.calibrator || c.task || !c.states.empty() ||
                        !c.plan.rules.empty() || !c.plan.convolutions.empty();
  if (converts && !request.model.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "--model is converted already; give flags such as --mean and --precision to "
         "`samebit convert`, or leave --model out");
  }
  check_is_no_sample(request.inputs, request.report);
  for (const std::string& model : {request.onnx, request.model}) {
    if (is_same_file(model, request.report)) {
      fail(ErrorCode::kInvalidArgument, request.report,
           ": this is the model itself; name another file for the report");
    }
  }
}

std::vector<std::string> idle_options(const Request& request, bool has_image, bool has_tensor) {
  std::vector<std::string> warnings;
  warn_of_idle_options(request.images.value_or(FrameOptions()), has_image, request.session, warnings);
  if (sets_colours(request.conversion) && has_tensor && !has_image) {
    warnings.emplace_back(
        "--mean, --std and --bgr have no effect on the inputs, since none is an image file; a tensor is "
        "taken as it is");
  }
  return warnings;
}

}  // namespace samebit::validation
