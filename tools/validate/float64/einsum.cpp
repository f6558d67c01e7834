#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// An array with a subscript for each axis. The axes of an ellipsis have the subscripts 1, 2, ... from the
/// right.
struct Operand {
  Array array;
  std::string subscripts;

  int64_t extent(char subscript) const {
    const size_t axis = subscripts.find(subscript);
    return axis == std::string::npos ? 1 : array.shape[static_cast<int64_t>(axis)];
  }
  /// A repeated subscript walks a diagonal, and an extent of 1 broadcasts.
  int64_t stride(char subscript) const {
    int64_t total = 0;
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (subscripts[axis] != subscript) continue;
      require(array.shape[axis] == extent(subscript), "a diagonal is not square");
      if (array.shape[axis] != 1) total += array.shape.strides()[axis];
    }
    return total;
  }
};

struct Offsets {
  int64_t left = 0;
  int64_t right = 0;
};

/// Where each combination of the subscripts' values lies in the two operands, in row-major order. Appends the
/// extents to `shape`.
std::vector<Offsets> enumerate(const std::string& subscripts, const Operand& left, const Operand& right,
                               Shape& shape) {
  std::vector<Offsets> all(1);
  for (const char subscript : subscripts) {
    const int64_t extent = broadcast({left.extent(subscript)}, {right.extent(subscript)})[0];
    const Offsets step{left.stride(subscript), right.stride(subscript)};
    shape.push_back(extent);
    std::vector<Offsets> longer;
    for (const Offsets& start : all) {
      for (int64_t i = 0; i < extent; ++i)
        longer.push_back({start.left + i * step.left, start.right + i * step.right});
    }
    all = std::move(longer);
  }
  return all;
}

/// Multiplies the two, and sums over the subscripts that are not `wanted`. The rest come in the order of
/// `wanted`.
Operand contract(const Rounding& rounding, const Operand& left, const Operand& right,
                 const std::string& wanted) {
  const std::string present = left.subscripts + right.subscripts;
  std::string kept;
  std::string summed;
  for (const char subscript : wanted + present) {
    if (present.find(subscript) == present.npos || (kept + summed).find(subscript) != kept.npos) continue;
    (wanted.find(subscript) == wanted.npos ? summed : kept) += subscript;
  }
  Shape shape;
  Shape summed_shape;
  const std::vector<Offsets> starts = enumerate(kept, left, right, shape);
  const std::vector<Offsets> terms = enumerate(summed, left, right, summed_shape);
  // Either operand may be summed, and stored, before the two are multiplied.
  const double relative =
      rounding.of_sum(static_cast<double>(terms.size())) + rounding.sum_step + 2 * rounding.step;
  Array y(left.array.type, shape);
  for (int64_t i = 0; i < y.count(); ++i) {
    Number total;
    for (const Offsets& term : terms) {
      const Number a = left.array[starts[i].left + term.left];
      const Number b = right.array[starts[i].right + term.right];
      total.value += a.value * b.value;
      total.slack += std::abs(a.value) * (b.slack + relative * std::abs(b.value)) +
                     a.slack * (std::abs(b.value) + b.slack);
    }
    y[i] = rounding.round(total);
  }
  return {std::move(y), kept};
}

/// Gives the ellipsis of a term, if it has one, a subscript for each of `axes` axes.
std::string spell_out(std::string term, int64_t axes) {
  const size_t dots = term.find("...");
  if (dots == term.npos) return term;
  std::string subscripts;
  for (int64_t axis = axes; axis > 0; --axis) subscripts += static_cast<char>(axis);
  return term.replace(dots, 3, subscripts);
}

Arrays einsum(const Call& call) {
  std::string equation = call.word("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string terms = equation.substr(0, arrow) + ",";
  std::vector<Operand> operands;
  int64_t ellipsis_axes = 0;
  for (size_t start = 0; start < terms.size(); start = terms.find(',', start) + 1) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    const Array& array = call[operands.size()];
    const int64_t unnamed = array.rank() - (std::ssize(term) - std::count(term.begin(), term.end(), '.'));
    ellipsis_axes = std::max(ellipsis_axes, unnamed);
    operands.push_back({array, spell_out(term, unnamed)});
    require(std::ssize(operands.back().subscripts) == array.rank(), "a term does not fit its input");
  }
  std::string output = arrow == equation.npos ? "..." : equation.substr(arrow + 2);
  for (char letter = 'A'; arrow == equation.npos && letter <= 'z'; ++letter) {
    if (std::count(terms.begin(), terms.end(), letter) == 1) output += letter;
  }
  output = spell_out(output, ellipsis_axes);

  if (operands.size() == 1) operands.push_back({reshaped(Array::list(call[0].type, {1}), {}), ""});
  Operand result = std::move(operands[0]);
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string wanted = output;
    for (size_t later = i + 1; later < operands.size(); ++later) wanted += operands[later].subscripts;
    result = contract(call.rounding_for(call[0].type), result, operands[i], wanted);
    for (const Number& x : result.array.numbers) call.inner(x);
  }
  return only(std::move(result.array));
}

}  // namespace

void add_einsum(Operators& operators) { operators["Einsum"] = einsum; }

}  // namespace samebit::float64
