#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "runtime/base/tensor.hpp"

/// A second reading of the ONNX specification, in float64. It shares nothing with the importers, the passes
/// or the runtime's references, so that it can judge them.
namespace samebit::float64 {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// A double holds every integer below this.
inline constexpr double kExactIntegers = 0x1p53;

/// A value, and how far from it rounding may take a sound implementation.
struct Number {
  double value = 0;
  double slack = 0;
};
/// What the specification does not define, such as the mean of nothing.
inline constexpr Number kUndefined{std::numeric_limits<double>::quiet_NaN(), kInfinity};

/// What rounding can explain at one precision. The default is exact, as for integers.
struct Rounding {
  double step = 0;       ///< Relative, for one operation or one stored value.
  double tiny = 0;       ///< Absolute, for underflow.
  double sum_unit = 0;   ///< The unit roundoff of long sums.
  double sum_step = 0;   ///< Relative, for each term of a product that is summed in narrower blocks.
  bool narrows = false;  ///< Whether float32 inputs and weights are rounded before they are used.
  /// Whether to allow all that the specification leaves open, such as truncating an interpolated integer.
  /// Otherwise ONNX's reference implementation settles it.
  bool is_lenient = false;

  /// Sixteen half-units leave room for polynomial approximations and for constants that were folded.
  static Rounding single() { return {0x1p-20, 0x1p-120, 0x1p-24}; }
  static Rounding half_storage() { return {0x1p-10, 0x1p-24, 0x1p-24, 0, true}; }
  static Rounding half_math() { return {0x1p-9, 0x1p-22, 0x1p-24, 0x1p-8, true}; }

  /// Relative to the terms' size. Errors mostly add like a random walk, but equal terms all round one way.
  double of_sum(double terms) const { return std::fmax(8 * std::sqrt(terms), terms / 16) * sum_unit; }

  Number round(Number x) const { return {x.value, x.slack + step * std::abs(x.value) + tiny}; }
  /// The terms' sizes count, not the sum's, since folding may scale them before it adds them.
  Number add(Number a, Number b) const { return {a.value + b.value, round(a).slack + round(b).slack}; }
  Number subtract(Number a, Number b) const { return add(a, {-b.value, b.slack}); }
  Number multiply(Number a, Number b) const {
    return round({a.value * b.value, a.slack * (std::abs(b.value) + b.slack) + b.slack * std::abs(a.value)});
  }
  Number divide(Number a, Number b) const {
    const double quotient = a.value / b.value;
    const double least = std::abs(b.value) - b.slack;
    if (least <= 0 || std::isinf(b.value)) return {quotient, least <= 0 && b.slack > 0 ? kInfinity : 0};
    return round({quotient, (a.slack + std::abs(quotient) * b.slack) / least});
  }
};

/// Applies a function that is monotonic within the slack. Adds no rounding of its own.
template <class Function>
Number through(Number x, const Function& function) {
  const double y = function(x.value);
  if (x.slack == 0 || std::isinf(x.slack)) return {y, x.slack};
  const double below = std::abs(function(x.value - x.slack) - y);
  const double above = std::abs(function(x.value + x.slack) - y);
  return {y, std::isnan(below + above) ? kInfinity : below > above ? below : above};
}

/// Whether float32 holds it, so that an operation that has it as its result does not round.
inline bool is_float32(double x) { return static_cast<float>(x) == x; }

/// Whether rounding could put them in either order.
inline bool is_near_tie(Number a, Number b) {
  return a.slack + b.slack > 0 && std::abs(a.value - b.value) <= a.slack + b.slack;
}
Number larger(Number a, Number b);
Number smaller(Number a, Number b);
/// 1 or 0, and either where it is in doubt.
inline Number truth(bool holds, bool is_in_doubt) { return {holds ? 1.0 : 0.0, is_in_doubt ? 1.0 : 0.0}; }
/// `x`, with slack enough to be `other` too.
inline Number either(Number x, Number other) {
  return {x.value, std::fmax(x.slack, std::abs(x.value - other.value) + other.slack)};
}

/// The least and the greatest value of a type. Those of a float are infinite.
struct Bounds {
  double low, high;
};
Bounds bounds_of(DataType type);

struct Array {
  DataType type = DataType::kFloat32;  ///< The type that the tensor has in the ONNX graph.
  Shape shape;
  std::vector<Number> numbers;
  /// Whether rounding could have selected other elements, and so given another shape. No slack covers that.
  bool is_open = false;
  std::vector<Array> items;  ///< Of a sequence, which has no numbers.

  Array() = default;
  Array(DataType array_type, const Shape& extents);
  explicit Array(const Tensor& tensor);
  static Array list(DataType type, const std::vector<double>& values);

  int rank() const { return shape.rank(); }
  int64_t count() const { return std::ssize(numbers); }
  Number& operator[](int64_t index) { return numbers[index]; }
  const Number& operator[](int64_t index) const { return numbers[index]; }
  /// The values as integers, held within 2^62.
  std::vector<int64_t> integers() const;
};

Array reshaped(Array x, const Shape& shape);
/// The elements at `offset` plus each index of `shape` times `strides`.
Array strided(const Array& x, const Shape& shape, const Shape& strides, int64_t offset = 0);
Array transposed(const Array& x, const Shape& order);
Array expanded(const Array& x, const Shape& shape);

/// Applies `function` to each pair of elements, with broadcasting. The result has the type of `a`.
template <class Function>
Array combine(Array a, const Array& b, const Function& function) {
  const Shape shape = broadcast(a.shape, b.shape);
  if (a.shape != shape) a = expanded(a, shape);
  const bool is_single = b.count() == 1;
  const Array stretched = is_single || b.shape == shape ? Array() : expanded(b, shape);
  const Array& other = stretched.numbers.empty() ? b : stretched;
  for (int64_t i = 0; i < a.count(); ++i) a[i] = function(a[i], other[is_single ? 0 : i]);
  return a;
}

/// Real numbers as the array's type takes them. An integer is truncated, and is undefined out of its range.
Array truncated(Array x);
/// Drops the bits of integers that their type does not hold.
Array wrapped(Array x);

using Line = std::span<const Number>;
using Out = std::span<Number>;
using LineMap = std::function<void(Line, Out)>;
/// Maps each line along `axis` to one of `length`.
Array along(const Array& x, int axis, int64_t length, const LineMap& map);
/// Maps the lines that all axes from `axis` on make together.
Array along_trailing(const Array& x, int axis, const LineMap& map);

}  // namespace samebit::float64
