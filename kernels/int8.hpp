#pragma once

#include <cstdint>

#include "kernels/kernels.hpp"

/// What the int8 matrix product takes. One instruction set may have several forms of it, since CPUs gained
/// their integer dot products one by one.
namespace samebit::kernels {

/// Terms of a dot product that lie side by side in the staged input.
struct TermRun {
  int64_t offset;  ///< In bytes, from the first tap.
  int64_t length;  ///< In bytes, and filled up with terms whose weights are zero.
};

/// A convolution with positive dilations, or a matrix product. The kernel *stages* a few rows of the input at
/// a time: it copies them with their padding, in the type that its instructions take. So no tile meets an
/// edge.
struct Int8Conv {
  static constexpr int64_t kBlockPixels = 192;  ///< The most that pass over the weights together,
  static constexpr int64_t kMostPixels = kBlockPixels * 3 / 2;  ///< but for the last block.
  static constexpr int64_t kTableBytes = kMostPixels * (sizeof(void*) + sizeof(int32_t));
  static constexpr float kSumOrigin = 0x1.8p23F;
  static constexpr int64_t kSlackBytes = 16;  ///< How far the last run may pass the staged input.

  Axis y, x;
  int64_t input_channels;  ///< Of all groups.
  int64_t rows_at_once;    ///< Of the output, unless it is pointwise.
  int64_t block_pixels;    ///< A multiple of every tile's pixels.
  const TermRun *runs, *runs_end;
  const Panel* panels;       ///< Their offsets are in bytes.
  const std::byte* weights;  ///< For each panel, [term / group][vectors * lanes][group].
  /// For each output channel, minus the sum of the input's zero points times the weights.
  const int32_t* start;
  /// Null, or for each output channel what was taken from its weights to fit them in int8. That times the sum
  /// of the inputs is added back. The weights begin with one vector of ones, to find that sum.
  const int32_t* weight_offsets;
  /// Whether `start` also has the bits of kSumOrigin. No sum is then beyond 2^22, so a subtraction makes it a
  /// float.
  bool starts_at_origin;
  bool has_lowest_weight;  ///< Whether some weight is -128, so that two products may pass 16 bits.
  const uint8_t* padding;  ///< One pixel of the input's zero points.
  Epilogue epilogue;  ///< Its bias is zero. The layer's scale and bias are its first post-op, or else in its
                      ///< bytes.

  [[gnu::always_inline]] bool is_pointwise() const { return y.is_pointwise() && x.is_pointwise(); }
  /// The inputs, padding included, that so many neighbouring outputs read.
  [[gnu::always_inline]] static int64_t reach(const Axis& axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  }
  /// The scratch has kTableBytes, then so many staged pixels, then kSlackBytes.
  [[gnu::always_inline]] int64_t staged_pixels() const {
    return is_pointwise() ? block_pixels * 3 / 2 : reach(y, rows_at_once) * reach(x, x.output);
  }
};

/// A convolution with 3x3 taps, strides of 1 and one group.
struct Int8Winograd {
  static constexpr int kFewestChannels = 16;  ///< Of the input.
  /// A transformed weight is up to 144 times as large, and has 16 bits. Of each sum, 26 bits are found.
  static constexpr int kLargestWeight = INT16_MAX / 144, kLargestSum = (1 << 25) - 1;

  Conv pairs;  ///< Its depth counts pairs of channels, and its zeros are the bytes of the zero points.
  Winograd tiling;
  int64_t input_channels;
  const float* weights;  ///< Each is a pair.
  const int32_t* start;  ///< As in Int8Conv.
};

/// One form of the int8 kernels.
struct Int8Form {
  static constexpr int kSmallPair = INT16_MAX / 255;

  const char* name;
  int panel_vectors;
  int group;             ///< The terms of one output channel that lie together in the packed weights.
  int turn;              ///< A run's terms are filled up to a multiple of this.
  int term_bytes;        ///< Of a staged input, and of a weight. With 2, no weight needs an offset.
  bool converts_slowly;  ///< From integers to floats, so that `starts_at_origin` pays.
  bool is_signed;        ///< Whether the staged inputs are. The weights always are.
  decltype(Kernels::int8_gemm) gemm;
  decltype(Kernels::int8_winograd) winograd;  ///< May be null.
  /// Null, or a faster form for the layers in which no two neighbouring weights add up to more than
  /// kSmallPair in size.
  const Int8Form* for_small_pairs;
};

extern const Int8Form kScalarInt8;
#if defined(__x86_64__)
extern const Int8Form kAvx2Int8, kAvxVnniInt8, kAvx512Int8, kAvx512VnniInt8;
#elif defined(__aarch64__)
extern const Int8Form kNeonInt8, kNeonDotInt8, kNeonI8mmInt8;
#elif defined(__wasm__)
extern const Int8Form kWasmInt8;
#endif

}  // namespace samebit::kernels
