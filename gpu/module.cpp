#include "gpu/module.hpp"

namespace samebit::gpu {

const char* function_of(Kernel kernel) {
  constexpr const char* kNames[] = {"map_kernel",    "product_kernel", "depthwise_kernel", "winograd_kernel",
                                    "pool_kernel",   "reduce_kernel",  "argmax_kernel",    "lookup_kernel",
                                    "resize_kernel", "probe_kernel"};
  return kNames[static_cast<int>(kernel)];
}

std::span<const uint32_t> module_spirv(bool native_half) {
  static constexpr uint32_t kPortable[] = {
#include "spirv/portable.inc"
  };
  static constexpr uint32_t kNativeHalf[] = {
#include "spirv/native_half.inc"
  };
  if (native_half) return kNativeHalf;
  return kPortable;
}

}  // namespace samebit::gpu
