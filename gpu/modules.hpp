#pragma once

#include <cstdint>
#include <span>

namespace samebit::gpu {

/// The files in shaders/. The last three are built with native fp16 chains, and need shaderFloat16.
enum class Module : uint8_t {
  kMap,
  kProduct,
  kDepthwise,
  kWinograd,
  kPool,
  kReduce,
  kArgMax,
  kLookup,
  kResize,
  kProbe,
  kProductHalf,
  kDepthwiseHalf,
  kProbeHalf,
};

std::span<const uint32_t> spirv_of(Module module);

}  // namespace samebit::gpu
