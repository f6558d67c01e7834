#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/image.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/opcode.hpp"

/// What the kernels take, and the table of them that each instruction set fills. Every kernel gives the
/// bits of its primitive's reference (but for which NaN), and touches no element outside its tensors.
/// Scratch memory is aligned to 64 bytes. Images hold 32-bit floats, unless a kernel says otherwise.
namespace samebit::kernels {

inline constexpr int kMaxLanes = 16;

/// One operation on a tile of results. It has at most two parameters, with a number for each channel.
struct PostOp {
  enum class Kind : uint8_t {
    // These are light enough to be compiled into every microkernel.
    kAtLeast,  ///< This and the next take the same bounds in all channels, and may not meet a tie of zeros.
    kBetween,
    kAdd,  ///< The addend.
    kAffine,
    kPrelu,
    kHardSwish,
    // And these are not.
    kClamp,
    kRound,
    kDivide,
    kSigmoid,
    kSilu,
    kErf,
    kTanh,
    kSave,        ///< Keeps the results for kTimesSaved.
    kTimesSaved,  ///< Multiplies by the kept results, as GELU does.
  };
  Kind kind;
  const void* first = nullptr;
  const void* second = nullptr;
};

/// A byte is fma(x, factor, shift), brought between two bounds and rounded. Each has a number for each
/// channel.
struct Quantization {
  const float *factor = nullptr, *shift = nullptr;    ///< These are finite,
  const float *lowest = nullptr, *highest = nullptr;  ///< and these are within the range of the bytes.
  bool only_saturates = false;  ///< Whether the bytes are int8, and the bounds round to its ends.
};

/// What follows a dot product. Per-channel arrays are readable kMaxLanes past their end.
struct Epilogue {
  static constexpr int kMaxPostOps = 8;
  const void* bias = nullptr;  ///< Never null, and holds no -0.
  /// Whether the totals and each post-op are in fp16. The arrays are then in the kernels' `format`, and
  /// otherwise floats.
  bool in_halves = false;
  bool is_light = true;  ///< Whether every post-op is.
  Quantization bytes;    ///< Null, unless the results become bytes after the post-ops.
  int count = 0;
  PostOp post_ops[kMaxPostOps] = {};
};

/// Output o reads input o * stride - pad + tap * dilation. The dilation may be negative.
struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  [[gnu::always_inline]] bool is_pointwise() const {
    return taps == 1 && stride == 1 && pad == 0 && input == output;
  }
};

/// The weights of a few vectors of output channels, as [tap][input channel][vectors * lanes].
struct Panel {
  int64_t input_channel;
  int64_t output_channel;
  int64_t channels;
  int64_t offset;  ///< Into the packed weights.
};

/// How fp16-math cuts a dot product: into groups of `group` terms, and each group into blocks of at most
/// `length`.
struct Blocks {
  int64_t group = 0;
  int64_t length = 0;
};

/// An entry of the indirection buffer: where a tile's pixels find `length` consecutive terms of their dot
/// products.
struct Indirection {
  static constexpr int kMaxPixels = 8;
  const void* input[kMaxPixels];
  int64_t first_term;
  int64_t length;
  /// In fp16-math. Another block starts after each whole one that lies within the entry.
  bool starts_block;
};

/// Dense, grouped and pointwise convolution, and the matrix product. Padded taps are skipped, so with
/// padding the weights must be finite. Channels are contiguous.
struct Conv {
  /// Up to this many, widening each weight once per tile costs no more than widening it into memory.
  static constexpr int64_t kFewPixels = 16;
  Axis y, x;
  int64_t depth;  ///< Input channels per group.
  const Panel* panels;
  const float* zeros;  ///< `depth` of them.
  Epilogue epilogue;
  Format weight_format = Format::kFloat;  ///< kHalf in fp16-math.
  Blocks blocks = {};
  /// Whether a panel of halves is widened into the scratch before it serves more than a few pixels.
  bool widens_panels = false;
  /// Null, or how many rows each tap of `y` lies below the first. A 3-D window is thus one over the rows of
  /// several planes.
  const int64_t* tap_rows = nullptr;

  /// The scratch starts with the indirection buffer, which has an entry for each tap, or one if there is
  /// none.
  [[gnu::always_inline]] int64_t indirection_bytes() const {
    return round_up((y.taps * x.taps + 1) * int64_t{sizeof(Indirection)}, Lookahead::kLine);
  }
  [[gnu::always_inline]] int64_t panel_bytes() const {
    return y.taps * x.taps * depth * round_up(panels[0].channels, kMaxLanes) * int64_t{sizeof(float)};
  }
  [[gnu::always_inline]] int64_t scratch_bytes() const {
    return indirection_bytes() + (widens_panels ? panel_bytes() : 0);
  }
};

/// Weights are [channel / lanes][tap][lanes], and finite. Channels are contiguous.
struct Depthwise {
  static constexpr int kMaxRows = 32;  ///< Of the window.
  Axis y, x;
  int64_t channels;
  const void* weights;  ///< In the kernels' `format`.
  Epilogue epilogue;
  uint32_t block_starts = 0;  ///< In fp16-math, a bit for each row of the window that starts a block.
};

/// The output may have any format, and the addend any but bytes. So may the input, but for `int8_gemm`, where
/// it is bytes, and in fp16-math and for `igemm`, where it is in the kernels' `format`.
struct ConvImages {
  Image output, input;
  Image addend;  ///< For a kAdd post-op.
  Lookahead* lookahead;
};

/// A second packing of a pointwise Conv with one group and finite weights, in wider panels.
struct SparseGemm {
  static constexpr int kFewestVectors = 6, kMostVectors = 12;  ///< In a panel.
  static constexpr int64_t kMostPixels = 128;                  ///< That pass over the weights together.
  static constexpr int64_t kSumBytes = kMostPixels * kMostVectors * kMaxLanes * sizeof(float);
  const Panel *panels, *panels_end;
  const float* weights;
  int64_t dense_panels;  ///< How many the Conv has.

  /// The sums, and a word for every 32 terms of each pixel.
  [[gnu::always_inline]] static int64_t scratch_bytes(const Conv& conv) {
    return kSumBytes + kMostPixels * divide_up(conv.depth, 32) * int64_t{sizeof(uint64_t)};
  }
};

/// Winograd convolution of a Conv with 3x3 taps. A panel's weights are [position][input channel][lanes].
struct Winograd {
  static constexpr int64_t kTile = 4;  ///< Outputs along each axis.
  static constexpr int64_t kPositions = 36;
  /// A multiple of the tiles that any instruction set multiplies at once.
  static constexpr int64_t kTileGroup = 24;
  int64_t tiles_at_once;  ///< A multiple of kTileGroup.

  /// The floats of each position's matrix. The extra line spreads the positions over the cache's sets.
  [[gnu::always_inline]] int64_t matrix_floats(int64_t channels) const {
    return tiles_at_once * round_up(channels, kMaxLanes) + kMaxLanes;
  }
  [[gnu::always_inline]] int64_t scratch_floats(int64_t depth, int64_t panel_channels) const {
    return kPositions * (matrix_floats(depth) + matrix_floats(panel_channels));
  }
};

/// A Conv with one panel of at most kMaxChannels, strides of 1 and no addend, with vectors across the pixels.
/// Its epilogue holds each channel's values kMaxLanes times.
struct ThinConv {
  static constexpr int64_t kMaxChannels = 4;
  static constexpr int64_t kSlack = 8 * kMaxLanes;  ///< How far a tile may run past the last pixel.
  int64_t rows_at_once;

  [[gnu::always_inline]] static int64_t span(const Axis& axis) {
    return (axis.taps - 1) * (axis.dilation < 0 ? -axis.dilation : axis.dilation);
  }
  /// An odd number of cache lines, which spreads the planes over the cache's sets.
  [[gnu::always_inline]] int64_t plane_floats(const Conv& conv) const {
    const int64_t pixels = (rows_at_once + span(conv.y)) * (conv.x.output + span(conv.x));
    return round_up(pixels + kSlack, kMaxLanes) | kMaxLanes;
  }
  [[gnu::always_inline]] int64_t scratch_floats(const Conv& conv) const {
    return (conv.depth + kMaxChannels) * plane_floats(conv);
  }
};

enum class Combine : uint8_t { kSum, kMax, kMin };

/// Channels are contiguous. The images may have any format.
struct Pool {
  Axis y, x;
  int64_t channels;
  bool max;
  /// A sum is divided by the product of its row's and its column's count. Null for a plain sum.
  const int32_t* row_counts;
  const int32_t* column_counts;
};

/// Nearest if `weight` is null, and else linear with two entries per output.
struct ResizeAxis {
  int64_t output;
  const int64_t* index;
  const float* weight;
};

/// One tap of linear resizing along x, for a vector of outputs that spans several thin pixels.
struct alignas(64) LaneTaps {
  int32_t lane[kMaxLanes];  ///< Of the vector at `offset` in the input row.
  float weight[kMaxLanes];
};

/// Channels are contiguous. Scratch holds two output rows, each rounded up to kMaxLanes. If `y` is linear,
/// the images may have any format.
struct Resize {
  ResizeAxis y, x;
  int64_t channels;
  /// Null, or two of each per vector of an output row. Then y is linear too, and input rows are dense.
  const LaneTaps* lane_taps;
  const int64_t* lane_offsets;
};

/// From floats to bytes, it rounds fma(x, scale, shift). From bytes to floats, it only adds the shift.
struct Rescale {
  const float *scale, *shift;  ///< For the channels of `pixels` pixels, and readable kMaxLanes past them.
  int64_t pixels;
};

/// An instruction of a float32 expression. A bool is 0 or 1, and kCast copies.
struct Operation {
  Opcode opcode;
  uint8_t a, b, c;
  float constant;
};

/// Scratch holds kBlock floats per operation, and one block more.
struct Program {
  /// Long enough to hide the dispatch of an operation, and short enough for a program to stay in L1.
  static constexpr int64_t kBlock = 1024;
  static constexpr int kMaxOperations = 65;
  const Operation* operations;
  int count;
  ExpressionMath math =
      ExpressionMath::kFloat32;  ///< If it rounds, the inputs and constants are fp16 numbers.
};

/// The element types that have kernels beside float32's. A bool is a kUint8, but as the result of a cast.
enum class Lane : uint8_t { kUint8, kInt32, kInt64, kFloat, kBool };

/// One instruction of an expression on those types, over dense arrays.
struct TypedOperation {
  static constexpr int64_t kUnit = 64;  ///< The bytes of the widest vector.

  Opcode opcode;
  Lane input;  ///< For kSelect, that of what it selects.
  Lane output;

  [[gnu::always_inline]] bool has_kernel() const {
    using enum Opcode;
    if (opcode == kCast || opcode == kSelect || (opcode >= kEqual && opcode <= kLessEqual)) return true;
    const bool is_plain = (opcode >= kAdd && opcode <= kDivide) || opcode == kMin || opcode == kMax ||
                          opcode == kMod || opcode == kFmod;
    return input != Lane::kFloat && (is_plain || (opcode >= kAnd && opcode <= kNot));
  }
};

/// Makes each pixel of the output from some pixels of the input, as sampling and resizing do.
struct Mix {
  enum class Kind : uint8_t {
    kFused,     ///< The first tap times its weight, and then a multiply-add for each other.
    kProducts,  ///< The same, with each product rounded.
    kSum,       ///< From +0, with no weights.
    kMax,
  };
  static constexpr int64_t kZeros = -1;  ///< The offset of a pixel that is +0 throughout.

  Kind kind;
  int64_t taps;
  const int64_t* offsets;           ///< [pixel][tap], into the input.
  const float* weights = nullptr;   ///< Likewise.
  const float* divisors = nullptr;  ///< Null, or one for each pixel.
};

/// The length of the blocks, and the number of lanes, in the definition of a sum.
inline constexpr int64_t kSumBlock = 1024;
inline constexpr int kSumLanes = 16;

/// The scratch, in floats, of kernels that work along the channels. They need either the pixels or the
/// channels contiguous, in input and output alike; in the first case, at most kSumBlock channels.
inline constexpr int64_t kAxisScratch = 4096;

struct Int8Conv;
struct Int8Winograd;
struct Int8Form;

/// The kernels of one instruction set. A convolution kernel is null where the list does not compile it.
struct Kernels {
  int lanes;
  int panel_vectors;               ///< The most vectors in a Panel.
  Format format = Format::kFloat;  ///< Of a lane.
  /// The same table, with fp16 arithmetic in the kernels that the list compiles for it.
  const Kernels* half_math = nullptr;
  const Int8Form* int8 = nullptr;  ///< That of `int8_gemm`.

// A function pointer for each kernel of the list.
#define SAMEBIT_KERNEL(name, condition, parameters) void(*name) parameters = nullptr;
#include "kernels/list.hpp"
};

/// Whether `Kernels::elementwise` has the operation.
bool has_kernel(Opcode opcode);

extern const Kernels kScalarKernels;
#if defined(__x86_64__)
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#elif defined(__aarch64__)
extern const Kernels kNeonKernels;
/// The same, with native fp16-math. Only a CPU that has it may call this.
const Kernels& neon_half_kernels();
#elif defined(__wasm__)
extern const Kernels kWasmKernels;
#endif

}  // namespace samebit::kernels
