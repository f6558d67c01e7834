#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "runtime/graph/graph.hpp"

/// What a precision means, for the references and for back ends. docs/reference/fp16.md states the bits.
namespace samebit {

inline constexpr float kLargestHalf = 65504;

std::optional<Precision> precision_named(std::string_view name);

/// False for the primitives that only give shapes, counts or indices. They are always fp32.
bool can_reduce_precision(const Primitive& primitive);

/// Whether a read is data, and no coordinate, scale, offset or threshold. `index` counts the layer's inputs,
/// then its operands.
bool is_data_read(const Layer& layer, size_t index);

/// Whether the layer rounds that read to fp16, if it is float32. A float16 tensor may stand there as well,
/// and counts as float32: that is how a file holds weights, and they stay so in memory.
inline bool rounds_read(const Layer& layer, size_t index) {
  return stores_halves(layer.precision) && is_data_read(layer, index);
}

/// Whether the primitive has an fp16-math form that differs from its fp16 one.
bool has_half_math(const Primitive& primitive);

/// The block length of a direct Conv, a ConvTranspose or a MatMul in fp16-math, and 0 for every other layer.
int half_block(const Layer& layer);

/// How a reference sums its dot products.
struct Summation {
  int block = 0;  ///< Above 0, they are in fp16-math, with blocks of this length.
  bool half_totals = false;
  bool is_int8 = false;

  static Summation of(const Layer& layer) {
    return {half_block(layer), layer.half_totals, computes_in_integers(layer.precision)};
  }
};

ExpressionMath expression_math(const Layer& layer);

/// How fp16-math cuts a convolution's chain, which runs over the taps and, within each, over the channels.
/// Either `taps` is 1, or `channels` is all of them and `taps` is a number of whole kernel rows.
struct ConvBlocks {
  int64_t taps;
  int64_t channels;

  /// `row_taps` is the kernel's last extent, and `depth` the input channels of one group.
  static ConvBlocks of(int length, int64_t row_taps, int64_t depth, bool transposed);
  bool starts_at(int64_t tap, int64_t channel) const { return tap % taps == 0 && channel % channels == 0; }
};

/// The nearest fp16 number, or the even one of two. Needs the default floating-point mode, and vectorises.
template <class T>
[[gnu::always_inline]] inline T round_to_half(T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr T kDroppedBits = static_cast<T>(Bits{1} << (std::numeric_limits<T>::digits - 11));
  // The last bit of `pivot` is worth as much as that of an fp16 number of x's size, so adding it rounds x.
  const T power = std::bit_cast<T>(std::bit_cast<Bits>(x) & std::bit_cast<Bits>(kInfinity));
  const T pivot = std::min(std::max(power, T{0x1p-14}), T{0x1p16}) * kDroppedBits;
  const T rounded = (std::fabs(x) + pivot) - pivot;
  return std::copysign(rounded > T{kLargestHalf} ? kInfinity : rounded, x);
}

/// a * b + c of three fp16 numbers, rounded once. In float32 the sum could be rounded onto a tie. In double
/// it is exact unless the product is below 2^-30 of c, and then it is nowhere near one.
[[gnu::always_inline]] inline float half_fma(float a, float b, float c) {
  return static_cast<float>(round_to_half(double{a} * double{b} + double{c}));
}

/// A float32 or float16 tensor as a reduced-precision layer sees it: in a new float32 one. Any other is
/// returned.
Tensor rounded_to_half(const Tensor& tensor);
/// A float32 tensor, rounded into a float16 one.
Tensor narrowed_to_half(const Tensor& tensor);

}  // namespace samebit
