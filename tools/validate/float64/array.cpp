#include "tools/validate/float64/array.hpp"

#include <algorithm>

#include "runtime/base/failure.hpp"
#include "tools/judge/widen.hpp"

namespace samebit::float64 {

Number larger(Number a, Number b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return {a.value + b.value, kInfinity};
  const Number& winner = a.value > b.value ? a : b;
  return {winner.value, is_near_tie(a, b) ? std::max(a.slack, b.slack) : winner.slack};
}

Number smaller(Number a, Number b) {
  const Number negated = larger({-a.value, a.slack}, {-b.value, b.slack});
  return {-negated.value, negated.slack};
}

Bounds bounds_of(DataType type) {
  if (is_float(type)) return {-kInfinity, kInfinity};
  if (type == DataType::kBool) return {0, 1};
  const double levels = std::ldexp(1, static_cast<int>(8 * size_of(type)));
  const double low = type >= DataType::kUint8 ? 0 : -levels / 2;
  return {low, low + levels - 1};
}

Array::Array(DataType array_type, const Shape& extents) : type(array_type), shape(extents) {
  require(std::all_of(shape.begin(), shape.end(), [](int64_t extent) { return extent >= 0; }), "the shape ",
          shape, " has a negative extent");
  numbers.resize(shape.count());
}

Array::Array(const Tensor& tensor) : type(tensor.type), shape(tensor.shape) {
  const auto fill = [&](const auto* values) {
    numbers.reserve(shape.count());
    for (const double value : std::span(values, shape.count())) numbers.push_back({value});
  };
  if (type == DataType::kFloat32) {
    fill(tensor.as<float>());
  } else {
    fill(validation::widen(tensor).data());
  }
  if (!is_integer(type)) return;
  for (Number& x : numbers)
    x.slack = std::abs(x.value) < kExactIntegers ? 0 : std::abs(x.value) / kExactIntegers;
}

Array Array::list(DataType type, const std::vector<double>& values) {
  Array array(type, {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i) array.numbers[i].value = values[i];
  return array;
}

std::vector<int64_t> Array::integers() const {
  std::vector<int64_t> result;
  for (const Number& x : numbers) {
    require(!std::isnan(x.value), "an index is NaN");
    result.push_back(static_cast<int64_t>(std::clamp(x.value, -0x1p62, 0x1p62)));
  }
  return result;
}

Array reshaped(Array x, const Shape& shape) {
  require(shape.count() == x.count(), x.shape, " cannot become ", shape);
  x.shape = shape;
  return x;
}

Array strided(const Array& x, const Shape& shape, const Shape& strides, int64_t offset) {
  Array y(x.type, shape);
  const int last = shape.rank() - 1;
  const int64_t length = last < 0 ? 1 : shape[last];
  const int64_t step = last < 0 ? 0 : strides[last];
  const Shape outer = shape.part(0, std::max(last, 0));
  Shape index = Shape::filled(outer.rank(), 0);
  for (int64_t start = 0; start < y.count(); start += length, next_index(index, outer)) {
    int64_t from = offset;
    for (int axis = 0; axis < last; ++axis) from += index[axis] * strides[axis];
    for (int64_t i = 0; i < length; ++i) y[start + i] = x.numbers.at(from + i * step);
  }
  return y;
}

Array transposed(const Array& x, const Shape& order) {
  Shape shape;
  Shape strides;
  for (const int64_t axis : order) {
    shape.push_back(x.shape[resolve_axis(axis, x.rank())]);
    strides.push_back(x.shape.strides()[resolve_axis(axis, x.rank())]);
  }
  return strided(x, shape, strides);
}

Array expanded(const Array& x, const Shape& shape) {
  require(broadcast(x.shape, shape) == shape, x.shape, " does not broadcast to ", shape);
  Shape strides = Shape::filled(shape.rank(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != 1) strides[shape.rank() - x.rank() + axis] = x.shape.strides()[axis];
  }
  return strided(x, shape, strides);
}

Array truncated(Array x) {
  if (is_float(x.type)) return x;
  const auto [low, high] = bounds_of(x.type);
  const auto fits = [=](double value) { return value > low - 1 && value < high + 1; };
  for (Number& number : x.numbers) {
    const bool is_defined = fits(number.value - number.slack) && fits(number.value + number.slack);
    number = through(number, [](double value) { return std::trunc(value); });
    if (!is_defined) number = {std::isnan(number.value) ? 0 : std::clamp(number.value, low, high), kInfinity};
  }
  return x;
}

Array wrapped(Array x) {
  const auto [low, high] = bounds_of(x.type);
  const double levels = high - low + 1;
  for (Number& number : x.numbers) {
    const bool is_exact = number.slack == 0 && std::abs(number.value) < kExactIntegers;
    if (number.value - number.slack >= low && number.value + number.slack <= high) {
      if (std::abs(number.value) >= kExactIntegers) number.slack += std::abs(number.value) / kExactIntegers;
    } else if (is_exact && levels < kExactIntegers) {
      number.value -= levels * std::floor((number.value - low) / levels);
    } else {
      number.slack = kInfinity;
    }
  }
  return x;
}

Array along(const Array& x, int axis, int64_t length, const LineMap& map) {
  require(axis < x.rank(), x.shape, " has no axis ", axis);
  Shape shape = x.shape;
  shape[axis] = length;
  Array y(x.type, shape);
  const int64_t extent = x.shape[axis];
  const int64_t inner = shape.part(axis + 1, shape.rank()).count();
  std::vector<Number> from(extent);
  std::vector<Number> to(length);
  for (int64_t line = 0; length > 0 && line < y.count() / length; ++line) {
    const int64_t outer = line / inner;
    const int64_t place = line % inner;
    for (int64_t i = 0; i < extent; ++i) from[i] = x[(outer * extent + i) * inner + place];
    map(from, to);
    for (int64_t i = 0; i < length; ++i) y[(outer * length + i) * inner + place] = to[i];
  }
  return y;
}

Array along_trailing(const Array& x, int axis, const LineMap& map) {
  const int64_t length = x.shape.part(axis, x.rank()).count();
  return reshaped(along(reshaped(x, {x.shape.part(0, axis).count(), length}), 1, length, map), x.shape);
}

}  // namespace samebit::float64
