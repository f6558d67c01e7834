// Stands in for the back end in a build without it.

#include "runtime/base/failure.hpp"
#include "runtime/plan/backend.hpp"

namespace samebit {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::kDevice, "this build of samebit has no Vulkan back end; build it with -DSAMEBIT_VULKAN=ON");
}

}  // namespace

std::vector<DeviceInfo> describe_vulkan_devices() { refuse(); }

std::unique_ptr<Backend> open_vulkan(int /*index*/, const Graph& /*graph*/, const SessionOptions& /*options*/,
                                     std::unique_ptr<Backend> /*host*/) {
  refuse();
}

Winner find_fastest_device(const Contest& contest) {
  return {contest.open("cpu"), "this build has no Vulkan back end"};
}

}  // namespace samebit
