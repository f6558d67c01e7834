#include "gpu/module.hpp"

namespace samebit::gpu {

const char* function_of(Kernel kernel) {
  constexpr const char* kNames[] = {"map_kernel",    "product_kernel", "depthwise_kernel", "winograd_kernel",
                                    "pool_kernel",   "reduce_kernel",  "argmax_kernel",    "lookup_kernel",
                                    "resize_kernel", "probe_kernel"};
  return kNames[static_cast<int>(kernel)];
}

std::span<const uint32_t> module_spirv() {
  static constexpr uint32_t kWords[] = {
#include "spirv/module.inc"
  };
  return kWords;
}

}  // namespace samebit::gpu
