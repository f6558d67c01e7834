#include "tools/validate/comparison.hpp"

#include <algorithm>
#include <set>

#include "runtime/base/failure.hpp"
#include "tools/judge/measures.hpp"
#include "tools/judge/widen.hpp"

namespace samebit::validation {
namespace {

/// Covers the weights that the converter zeroes.
constexpr double kNothing = 1e-15;

/// Where the elements that are at fault lie.
class Misses {
 public:
  explicit Misses(const Shape& shape) : shape_(shape), strides_(shape.strides()) {}

  void add(int64_t index) {
    if (count_++ == 0) first_ = index_of(index);
    const Shape at = index_of(index);
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      if (at[axis] != first_[axis]) varying_.insert(axis);
    }
  }

  std::string describe(int64_t worst, double found, double exact) const {
    if (count_ == 0) return "";
    std::string words = text(count_, " of ", shape_.count(), " elements are off");
    for (int axis = 0; axis < shape_.rank() && count_ > 1; ++axis) {
      if (shape_[axis] == 1 || varying_.contains(axis)) continue;
      words += text(", all at index ", first_[axis], " of axis ", axis);
    }
    return text(words, "; at ", index_of(worst), " it gives ", found, " for ", exact);
  }

 private:
  Shape index_of(int64_t index) const {
    Shape at = shape_;
    for (int axis = 0; axis < at.rank(); ++axis) at[axis] = index / strides_[axis] % shape_[axis];
    return at;
  }

  Shape shape_;
  Shape strides_;
  Shape first_;
  std::set<int> varying_;
  int64_t count_ = 0;
};

double ratio(double part, double whole) { return part == 0 ? 0 : part / whole; }

}  // namespace

void Comparison::add(const Comparison& other) {
  if (other.excess > excess) where = other.where;
  error = std::max(error, other.error);
  explicable = std::max(explicable, other.explicable);
  excess = std::max(excess, other.excess);
  is_decided = is_decided && other.is_decided;
}

Comparison compare(const Tensor& tensor, const float64::Array& exact, const float64::Rounding& rounding) {
  if (tensor.shape != exact.shape) {
    return {kInfinity, 0, kInfinity, true, text("it has the shape ", tensor.shape, " for ", exact.shape)};
  }
  double scale = 0;
  for (const float64::Number& x : exact.numbers) {
    if (std::isfinite(x.value)) scale = std::max(scale, std::abs(x.value));
  }
  // An error that would vanish beside the tensor's largest value is no fault, whatever its cause.
  const double floor = is_float(exact.type) ? rounding.step / 4 * scale + kNothing : 0;
  const std::vector<double> values = widen(tensor);
  Comparison result{.is_decided = values.empty()};
  Misses misses(exact.shape);
  int64_t worst = 0;
  for (int64_t i = 0; i < exact.count(); ++i) {
    const auto [value, slack] = exact[i];
    const bool is_same = values[i] == value || (std::isnan(values[i]) && std::isnan(value));
    const bool is_open = !(slack < kInfinity);
    result.is_decided = result.is_decided || !is_open || !std::isfinite(value);
    if (!is_open) result.explicable = std::max(result.explicable, slack + floor);
    if (is_same || (is_open && (std::isfinite(values[i]) || !std::isfinite(value)))) continue;
    const double difference = std::isfinite(values[i] - value) ? std::abs(values[i] - value) : kInfinity;
    const double excess = is_open ? kInfinity : difference / (slack + floor);
    result.error = std::max(result.error, difference);
    if (excess > 1) misses.add(i);
    if (excess > result.excess) worst = i;
    result.excess = std::max(result.excess, excess);
  }
  result.error = ratio(result.error, scale);
  result.explicable = scale > 0 ? result.explicable / scale : 0;
  if (!result.holds()) result.where = misses.describe(worst, values[worst], exact[worst].value);
  return result;
}

bool agree(const Tensor& a, const Tensor& b, const float64::Array& exact, const float64::Rounding& rounding) {
  float64::Array other(b);
  for (int64_t i = 0; i < other.count(); ++i) {
    other[i].slack = other.shape == exact.shape ? 2 * exact[i].slack : 0;
    if (is_float(other.type)) other[i] = rounding.round(other[i]);
  }
  return compare(a, other, rounding).holds();
}

}  // namespace samebit::validation
