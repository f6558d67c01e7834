#pragma once

#include <cstddef>
#include <cstdint>

/// What planning and linking need to know of a device. It takes no Vulkan header.
namespace samebit::gpu {

/// The execution modes for one width of float that a device accepts, and exact shaders then declare.
struct FloatControls {
  bool nearest_even = false;
  bool keeps_specials = false;  ///< Signed zeros, infinities and NaNs.
  bool keeps_subnormals = false;
};

struct Traits {
  /// A software driver. Each read costs it dozens of instructions, and it executes both sides of a branch.
  bool is_cpu = false;
  /// Whether the memory that a work group shares is faster than the cache. On Mali it is the same memory.
  bool has_local_memory = false;
  /// Whether shaders use the host's memory at full speed, so that inputs and outputs need no copy.
  bool is_unified = false;
  bool has_float16 = false;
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
  bool widening = false;
  bool half_fma = false;
};

}  // namespace samebit::gpu
