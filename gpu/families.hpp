#pragma once

#include <cstdint>

/// How kernels are shaped for each family of GPUs. Nothing here changes a bit.
namespace samebit::gpu {

struct Family {
  int sums;  ///< The registers that an invocation may spend on a product's sums.
  /// The same beside a loop over the rest of a ragged depth, or on a tight GPU beside a long epilogue or a
  /// window.
  int crowded_sums;
  int reads;  ///< Those that it may spend on reading ahead.
  /// Those that it may spend on the sums and the inputs of a depthwise convolution.
  int depthwise;
  int group_size;
  /// With fewer invocations it is partly idle, so that a smaller tile is faster.
  int64_t invocations;
  /// Kernel drivers kill a submission that takes long, some after half a second. So many operations are meant
  /// to take the family's slowest GPU a tenth of one.
  int64_t submission;
  /// Whether registers are so few that an emulation must take one lane at a time.
  bool is_tight = false;
};

// The figures follow from what the families' compilers make of the shaders: ./dev bench --gpu-compilers.
// clang-format off
//                                  sums crowded reads depthwise group invocations submission
/// A thread has 64 registers. This also serves for a GPU that is not known.
inline constexpr Family kMali      {16,  8,      0,    40,       64,   4096,       int64_t{1} << 29};
/// The Raspberry Pi's. A thread has 64 registers, and the GPU has room for few threads.
inline constexpr Family kVideoCore {16,  8,      0,    36,       64,   1024,       int64_t{1} << 28, true};
/// A thread has up to 192 registers, and a wave up to 128 threads.
inline constexpr Family kAdreno    {32,  32,     0,    64,       128,  4096,       int64_t{1} << 29};
/// Those of AMD, Apple, Intel and NVIDIA. A thread has 128 registers or more.
inline constexpr Family kIntegrated{32,  32,     48,   64,       64,   8192,       int64_t{1} << 33};
inline constexpr Family kDiscrete  {32,  32,     96,   64,       64,   16384,      int64_t{1} << 37};
/// Reads are all that costs there, and a larger tile has fewer for each multiply-add.
inline constexpr Family kSoftware  {64,  64,     0,    128,      64,   16,         int64_t{1} << 60};
// clang-format on

}  // namespace samebit::gpu
