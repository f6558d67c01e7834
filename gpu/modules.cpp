#include "gpu/modules.hpp"

namespace samebit::gpu {
namespace {

constexpr uint32_t kMap[] = {
#include "spirv/map.inc"
};
constexpr uint32_t kProduct[] = {
#include "spirv/product.inc"
};
constexpr uint32_t kDepthwise[] = {
#include "spirv/depthwise.inc"
};
constexpr uint32_t kWinograd[] = {
#include "spirv/winograd.inc"
};
constexpr uint32_t kPool[] = {
#include "spirv/pool.inc"
};
constexpr uint32_t kReduce[] = {
#include "spirv/reduce.inc"
};
constexpr uint32_t kArgmax[] = {
#include "spirv/argmax.inc"
};
constexpr uint32_t kLookup[] = {
#include "spirv/lookup.inc"
};
constexpr uint32_t kResize[] = {
#include "spirv/resize.inc"
};
constexpr uint32_t kProbe[] = {
#include "spirv/probe.inc"
};
constexpr uint32_t kProductHalf[] = {
#include "spirv/product_half.inc"
};
constexpr uint32_t kDepthwiseHalf[] = {
#include "spirv/depthwise_half.inc"
};
constexpr uint32_t kProbeHalf[] = {
#include "spirv/probe_half.inc"
};

}  // namespace

std::span<const uint32_t> spirv_of(Module module) {
  static constexpr std::span<const uint32_t> kAll[] = {
      kMap,    kProduct, kDepthwise, kWinograd,    kPool,          kReduce,   kArgmax,
      kLookup, kResize,  kProbe,     kProductHalf, kDepthwiseHalf, kProbeHalf};
  return kAll[static_cast<int>(module)];
}

}  // namespace samebit::gpu
