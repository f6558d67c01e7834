#include <charconv>

#include "runtime/base/failure.hpp"
#include "runtime/session/model_state.hpp"

namespace samebit {

std::unique_ptr<Backend> open_backend(const LoadedModel& model, const SessionOptions& options) {
  if (options.numerics != Numerics::kExact && options.numerics != Numerics::kRelaxed)
    fail(ErrorCode::kInvalidArgument, "the numerics must be exact or relaxed");
  const std::string& name = options.device;
  const auto open_host = [&] { return open_cpu(model.graph, model.cpu_weights, options); };
  if (name == "cpu") return open_host();

  constexpr std::string_view kNumbered = "vulkan:";
  int index = -1;
  if (name != "vulkan" && name != "auto") {
    const char* end = name.data() + name.size();
    if (!name.starts_with(kNumbered) ||
        std::from_chars(name.data() + kNumbered.size(), end, index).ptr != end || index < 0) {
      fail(ErrorCode::kInvalidArgument, "\"", name,
           "\" is not a device (cpu, vulkan, vulkan:N); name one, or auto");
    }
  }
  if (options.isa == Isa::kReference)
    fail(ErrorCode::kInvalidArgument, "the reference instruction set runs only on the CPU, not on ", name);
  return name == "auto" ? open_host() : open_vulkan(index, model.graph, options, open_host());
}

Result<std::vector<DeviceInfo>> devices() {
  return capture([] {
    std::vector<DeviceInfo> all;
    try {
      all = describe_vulkan_devices();
    } catch (const Failure& failure) {
      if (failure.error().code != ErrorCode::kDevice) throw;
    }
    all.insert(all.begin(), describe_cpu());
    return all;
  });
}

}  // namespace samebit
