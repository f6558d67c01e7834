#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/families.hpp"

/// What planning and linking need to know of a device. It takes no Vulkan header.
namespace samebit::gpu {

/// What a device accepts for one width of float, and exact shaders then use.
struct FloatControls {
  bool nearest_even = false;
  bool keeps_specials = false;  ///< Signed zeros, infinities and NaNs.
  bool keeps_subnormals = false;
  bool has_fma = false;  ///< That of VK_KHR_shader_fma, which a driver may not split as it may GLSL's.
};

struct Traits {
  /// A software driver. Each read costs it dozens of instructions, and it executes both sides of a branch.
  bool is_cpu = false;
  Family family = kMali;
  /// Whether products gain from reading through the memory that a work group shares.
  bool stages = false;
  /// Whether shaders use the host's memory at full speed, so that inputs and outputs need no copy.
  bool is_unified = false;
  bool has_float16 = false;
  bool has_byte_dot = false;  ///< In its hardware.
  FloatControls float32, float16;
  int buffers = 4;  ///< The storage buffers that one dispatch may bind.
  size_t buffer_range = 0;
  size_t alignment = 0;  ///< Of any buffer's offset.
};

/// Which of the driver's own operations shaders may use. The others are emulated.
struct Arithmetic {
  bool relaxed = false;
  bool fma = false;
  bool narrowing = false;  ///< From float32 to fp16.
  bool widening = false;   ///< Without it, fp16 numbers are kept in floats.
  bool half_fma = false;
  bool byte_dot = false;
  bool fma_extension = false;  ///< Whether exact shaders take their multiply-adds from VK_KHR_shader_fma.
};

/// Roughly, the instructions of an emulated multiply-add.
inline constexpr int kEmulationCost = 48;

}  // namespace samebit::gpu
