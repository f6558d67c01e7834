#include "tools/runner/idle_options.hpp"

#include "runtime/base/failure.hpp"

namespace samebit {

void warn_of_idle_options(const FrameOptions& images, bool has_image, const SessionOptions& session,
                          std::vector<std::string>& warnings) {
  const FrameOptions plain;
  const bool pads = images.fit == Fit::kLetterbox || images.fit == Fit::kLetterboxTopLeft;
  if (images.fit != Fit::kNone && !has_image)
    warnings.emplace_back("--fit has no effect, since no input is an image file");
  if (images.fit == Fit::kNone && images.filter != plain.filter)
    warnings.emplace_back("--filter has no effect without a fit");
  if (!pads && images.padding != plain.padding)
    warnings.emplace_back("--padding has no effect, since only a letterbox pads");
  if (session.device != "cpu") return;
  if (session.numerics == Numerics::kRelaxed)
    warnings.emplace_back("--numerics relaxed has no effect on the CPU, which is always exact");
  if (!session.pipeline_cache.empty())
    warnings.emplace_back("--pipeline-cache has no effect on the CPU, which compiles no pipelines");
}

void refuse_automatic_device(const char* command, const std::string& device) {
  if (device == "auto")
    fail(ErrorCode::kInvalidArgument, command,
         " needs a device by name (cpu, vulkan or vulkan:N), and not auto");
}

}  // namespace samebit
