#include "tools/validate/float64/reductions.hpp"

#include <algorithm>
#include <numeric>

namespace samebit::float64 {
namespace {

Number logarithm(const Rounding& rounding, Number x) {
  Number y = rounding.round(through(x, [](double value) { return std::log(value); }));
  y.slack += rounding.step;
  return y;
}

Number log_sum_exp(const Rounding& rounding, Line line) {
  const Number top = largest(line);
  if (!std::isfinite(top.value)) return {top.value};
  std::vector<Number> terms;
  for (const Number& x : line) {
    if (std::isinf(x.value)) continue;
    const Number shifted = rounding.round({x.value - top.value, x.slack});
    terms.push_back(rounding.round(through(shifted, [](double value) { return std::exp(value); })));
  }
  return rounding.add(logarithm(rounding, sum(rounding, terms)), {top.value});
}

using Reducer = Number (*)(const Call&, const Rounding&, Line);

/// What a reduction of integers is worked out in.
enum class Arithmetic { kIntegers, kQuotient, kFloats };

Arrays reduce_node(const Call& call, Arithmetic arithmetic, Reducer reducer) {
  std::vector<int64_t> axes = call.list("axes", 1);
  if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0) axes = axes_from(0, call[0].rank());
  const Rounding rounding =
      arithmetic == Arithmetic::kFloats ? call.rounding : call.rounding_for(call[0].type);
  Array y = reduce(call[0], axes, call.integer("keepdims", 1) != 0,
                   [&](Line line) { return reducer(call, rounding, line); });
  return only(arithmetic == Arithmetic::kIntegers ? std::move(y) : truncated(std::move(y)));
}

Arrays cumulative_sum(const Call& call) {
  const int axis = resolve_axis(call[1].integers().at(0), call[0].rank());
  const bool backwards = call.integer("reverse", 0) != 0;
  const bool exclusive = call.integer("exclusive", 0) != 0;
  const Rounding rounding = call.rounding_for(call[0].type);
  return only(along(call[0], axis, call[0].shape[axis], [&](Line line, Out y) {
    Number total;
    for (size_t step = 0; step < line.size(); ++step) {
      const size_t i = backwards ? line.size() - 1 - step : step;
      const Number next{
          total.value + line[i].value,
          total.slack + line[i].slack + rounding.sum_unit * std::abs(total.value + line[i].value)};
      y[i] = rounding.round(exclusive ? total : next);
      total = next;
    }
  }));
}

}  // namespace

Number sum(const Rounding& rounding, Line line, int64_t terms) {
  Number total;
  double size = 0;
  for (const Number& x : line) {
    total = {total.value + x.value, total.slack + x.slack};
    size += std::abs(x.value);
  }
  return rounding.round({total.value, total.slack + size * rounding.of_sum(static_cast<double>(terms))});
}

Number mean(const Rounding& rounding, Line line) {
  if (line.empty()) return kUndefined;
  return rounding.divide(sum(rounding, line), {static_cast<double>(line.size())});
}

Number largest(Line line) { return std::accumulate(line.begin(), line.end(), Number{-kInfinity}, larger); }

Number root(const Rounding& rounding, Number x) {
  return rounding.round(through(x, [](double value) { return std::sqrt(std::max(value, 0.0)); }));
}

std::vector<Number> squares(const Call& call, const Rounding& rounding, Line line) {
  std::vector<Number> result;
  for (const Number& x : line) result.push_back(call.inner(rounding.multiply(x, x)));
  return result;
}

std::vector<Number> magnitudes(Line line) {
  std::vector<Number> result;
  for (const Number& x : line) result.push_back({std::abs(x.value), x.slack});
  return result;
}

std::vector<int64_t> axes_from(int first, int rank) {
  std::vector<int64_t> axes(std::max(0, rank - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Array reduce(const Array& x, std::vector<int64_t> axes, bool keeps_axes,
             const std::function<Number(Line)>& reducer) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, x.rank());
  Shape order;
  Shape reduced;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool stays = std::find(axes.begin(), axes.end(), axis) == axes.end();
    (stays ? order : reduced).push_back(axis);
    if (stays || keeps_axes) shape.push_back(stays ? x.shape[axis] : 1);
  }
  int64_t length = 1;
  for (const int64_t axis : reduced) {
    order.push_back(axis);
    length *= x.shape[axis];
  }
  const Array rows = reshaped(transposed(x, order), {shape.count(), length});
  return reshaped(along(rows, 1, 1, [&](Line line, Out y) { y[0] = reducer(line); }), shape);
}

void add_reductions(Operators& operators) {
  using enum Arithmetic;
  const auto add = [&](const char* type, Arithmetic arithmetic, Reducer reducer) {
    operators[type] = [=](const Call& call) { return reduce_node(call, arithmetic, reducer); };
  };
  add("ReduceSum", kIntegers, [](const Call&, const Rounding& r, Line line) { return sum(r, line); });
  add("ReduceMean", kQuotient, [](const Call&, const Rounding& r, Line line) { return mean(r, line); });
  add("ReduceMax", kIntegers, [](const Call& call, const Rounding&, Line line) {
    return line.empty() ? Number{bounds_of(call[0].type).low} : largest(line);
  });
  add("ReduceMin", kIntegers, [](const Call& call, const Rounding&, Line line) {
    return std::accumulate(line.begin(), line.end(), Number{bounds_of(call[0].type).high}, smaller);
  });
  add("ReduceProd", kIntegers, [](const Call&, const Rounding& r, Line line) {
    return std::accumulate(line.begin(), line.end(), Number{1},
                           [&](Number a, Number b) { return r.multiply(a, b); });
  });
  add("ReduceL1", kIntegers,
      [](const Call&, const Rounding& r, Line line) { return sum(r, magnitudes(line)); });
  add("ReduceSumSquare", kIntegers,
      [](const Call& call, const Rounding& r, Line line) { return sum(r, squares(call, r, line)); });
  add("ReduceL2", kFloats, [](const Call& call, const Rounding& r, Line line) {
    return root(r, call.inner(sum(r, squares(call, r, line))));
  });
  add("ReduceLogSum", kFloats,
      [](const Call& call, const Rounding& r, Line line) { return logarithm(r, call.inner(sum(r, line))); });
  add("ReduceLogSumExp", kFloats,
      [](const Call&, const Rounding& r, Line line) { return log_sum_exp(r, line); });
  operators["CumSum"] = cumulative_sum;
}

}  // namespace samebit::float64
