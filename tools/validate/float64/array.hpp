#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "runtime/graph/tensor.hpp"

/// A second reading of the ONNX specification, in float64. It shares nothing with the importers, the passes
/// or the runtime's references, so that it can judge them.
namespace samebit::float64 {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A value, and how far from it rounding may take a sound implementation.
struct Number {
  double value = 0;
  double slack = 0;
};

/// What rounding can explain at one precision. The default is exact, as for integers.
struct Rounding {
  double step = 0;       ///< Relative, for one operation or one stored value.
  double tiny = 0;       ///< Absolute, for underflow.
  double sum_unit = 0;   ///< The unit roundoff of long sums.
  double sum_step = 0;   ///< Relative, for each term of a product that is summed in narrower blocks.
  bool narrows = false;  ///< Whether float32 inputs and weights are rounded before they are used.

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

/// Whether rounding could put them in either order.
inline bool is_near_tie(Number a, Number b) {
  return a.slack + b.slack > 0 && std::abs(a.value - b.value) <= a.slack + b.slack;
}
Number larger(Number a, Number b);
Number smaller(Number a, Number b);

struct Array {
  DataType type = DataType::kFloat32;  ///< The type that the tensor has in the ONNX graph.
  Shape shape;
  std::vector<Number> numbers;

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

using Line = std::span<const Number>;
/// Maps each line along `axis` to one of `length`.
Array along(const Array& x, int axis, int64_t length,
            const std::function<void(Line, std::span<Number>)>& map);

}  // namespace samebit::float64
