#pragma once

#include <cstdint>
#include <span>

/// shaders/module.comp, as the build compiled it.
namespace samebit::gpu {

enum class Kernel : uint8_t {
  kMap,
  kProduct,
  kDepthwise,
  kWinograd,
  kPool,
  kReduce,
  kArgMax,
  kLookup,
  kResize,
  kProbe
};

/// The ids of the specialisation constants that all kernels have, and the step between the first of their
/// own.
enum ConstantId : uint32_t {
  kGroupSizeId,
  kAxesId,
  kBlockedId,
  kSharedQuadsId,
  kWholeId,
  kInputShiftId,
  kWeightsShiftId,
  kUnrollsEpilogueId,
  kIdsPerKernel = 10
};

const char* function_of(Kernel kernel);

std::span<const uint32_t> module_spirv();

}  // namespace samebit::gpu
