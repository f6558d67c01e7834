#include <algorithm>
#include <numeric>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

using Out = std::span<Number>;

/// `terms` is the length of the whole sum, of which this may be one axis.
Number sum(const Rounding& rounding, Line line, int64_t terms) {
  Number total;
  double size = 0;
  for (const Number& x : line) {
    total = {total.value + x.value, total.slack + x.slack};
    size += std::abs(x.value);
  }
  return rounding.round({total.value, total.slack + size * rounding.of_sum(static_cast<double>(terms))});
}
Number sum(const Rounding& rounding, Line line) { return sum(rounding, line, std::ssize(line)); }

Number mean(const Rounding& rounding, Line line) {
  return rounding.divide(sum(rounding, line), {static_cast<double>(line.size())});
}

std::vector<Number> squares(const Rounding& rounding, Line line) {
  std::vector<Number> result;
  for (const Number& x : line) result.push_back(rounding.multiply(x, x));
  return result;
}

Number root(const Rounding& rounding, Number x) {
  return rounding.round(through(x, [](double value) { return std::sqrt(std::max(value, 0.0)); }));
}

Number largest(const Rounding& /*rounding*/, Line line) {
  return std::accumulate(line.begin(), line.end(), Number{-kInfinity}, larger);
}

using Reducer = Number (*)(const Rounding&, Line);

Array reduce(const Call& call, std::vector<int64_t> axes, bool keep, Reducer reducer) {
  const Array& x = call[0];
  for (int64_t& axis : axes) axis = resolve_axis(axis, x.rank());
  Shape order;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool stays = std::find(axes.begin(), axes.end(), axis) == axes.end();
    if (stays) order.push_back(axis);
    if (stays || keep) shape.push_back(stays ? x.shape[axis] : 1);
  }
  int64_t length = 1;
  for (const int64_t axis : axes) {
    order.push_back(axis);
    length *= x.shape[axis];
  }
  require(length > 0, "an empty reduction is not covered");
  const Rounding rounding = call.rounding_for(x.type);
  const Array rows = reshaped(transposed(x, order), {shape.count(), length});
  return reshaped(along(rows, 1, 1, [&](Line line, Out y) { y[0] = reducer(rounding, line); }), shape);
}

std::vector<int64_t> axes_from(int first, int rank) {
  std::vector<int64_t> axes(std::max(0, rank - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// Positions by value, the first of equals first.
std::vector<int64_t> ranking(Line line, bool descending, int64_t count) {
  require(std::none_of(line.begin(), line.end(), [](Number x) { return std::isnan(x.value); }),
          "the order of NaNs is not specified");
  std::vector<int64_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + std::min(count, std::ssize(order)), order.end(),
                    [&](int64_t a, int64_t b) {
                      return line[a].value == line[b].value ? a < b
                                                            : (line[a].value > line[b].value) == descending;
                    });
  return order;
}

/// The best `count` along `axis`: their values, or their positions.
Array best(const Array& x, int axis, int64_t count, bool descending, bool positions) {
  require(count >= 0 && count <= x.shape[axis], "k is out of range");
  Array y = along(x, axis, count, [&](Line line, Out out) {
    const std::vector<int64_t> order = ranking(line, descending, count + 1);
    double slack = 0;
    for (const Number& number : line) slack = std::max(slack, number.slack);
    for (int64_t i = 0; i < count; ++i) {
      const Number own{line[order[i]].value, slack};
      const auto ties = [&](int64_t j) {
        return j >= 0 && j < std::ssize(order) && is_near_tie(own, {line[order[j]].value, slack});
      };
      out[i] =
          positions ? Number{static_cast<double>(order[i]), ties(i - 1) || ties(i + 1) ? kInfinity : 0} : own;
    }
  });
  if (positions) y.type = DataType::kInt64;
  return y;
}

Array reversed(const Array& x, int axis) {
  return along(x, axis, x.shape[axis],
               [](Line line, Out y) { std::reverse_copy(line.begin(), line.end(), y.begin()); });
}

Arrays arg_max(const Call& call) {
  const int axis = call.axis(0);
  const bool from_end = call.integer("select_last_index", 0) != 0;
  Array y = best(from_end ? reversed(call[0], axis) : call[0], axis, 1, call.is("ArgMax"), true);
  for (Number& x : y.numbers)
    x.value = from_end ? static_cast<double>(call[0].shape[axis] - 1) - x.value : x.value;
  Shape shape;
  for (int i = 0; i < y.rank(); ++i) {
    if (i != axis || call.integer("keepdims", 1) != 0) shape.push_back(y.shape[i]);
  }
  return only(reshaped(std::move(y), shape));
}

Arrays top_k(const Call& call) {
  const int64_t count = call.optional(1) ? call[1].integers().at(0) : call.integer("k", 0);
  const bool descending = call.integer("largest", 1) != 0;
  Arrays results{best(call[0], call.axis(-1), count, descending, false),
                 best(call[0], call.axis(-1), count, descending, true)};
  if (call.integer("sorted", 1) != 0) return results;
  // Any order is right then.
  for (Array& result : results) {
    for (Number& x : result.numbers) x.slack = kInfinity;
  }
  return results;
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

/// Maps the lines that all axes from `axis` on make together.
Array along_trailing(const Array& x, int axis, const std::function<void(Line, Out)>& map) {
  const int64_t length = x.shape.part(axis, x.rank()).count();
  return reshaped(along(reshaped(x, {x.shape.part(0, axis).count(), length}), 1, length, map), x.shape);
}

Arrays softmax(const Call& call) {
  const Rounding& r = call.rounding;
  const bool is_log = call.is("LogSoftmax");
  const auto exponential = [&](Number x) {
    return r.round(through(x, [](double v) { return std::exp(v); }));
  };
  const auto map = [&](Line line, Out y) {
    const double top = largest(r, line).value;
    const auto shifted = [&](size_t i) {
      return std::isinf(line[i].value) ? Number{line[i].value - top}
                                       : r.round({line[i].value - top, line[i].slack});
    };
    for (size_t i = 0; i < y.size(); ++i) y[i] = exponential(shifted(i));
    const Number total = sum(r, y);
    const Number logarithm = through(total, [](double v) { return std::log(v); });
    for (size_t i = 0; i < y.size(); ++i) {
      y[i] = is_log ? r.subtract(shifted(i), logarithm) : r.divide(y[i], total);
      if (!is_log && y[i].slack > 1) y[i].slack = 1;
    }
  };
  if (call.opset < 13) return only(along_trailing(call[0], call.axis(1), map));
  return only(along(call[0], call.axis(-1), call[0].shape[call.axis(-1)], map));
}

Arrays normalize(const Call& call) {
  const Rounding& r = call.rounding;
  const bool by_channel = call.is("InstanceNormalization");
  require(!by_channel || call[0].rank() > 2, "the input has no spatial axis");
  const Number epsilon{call.real("epsilon", 1e-5F)};
  Array y = along_trailing(call[0], by_channel ? 2 : call.axis(-1), [&](Line line, Out out) {
    const Number centre = mean(r, line);
    for (size_t i = 0; i < line.size(); ++i) out[i] = r.subtract(line[i], centre);
    Number variance = mean(r, squares(r, out));
    // The mean of the squares less the square of the mean is a usual way too, and it cancels.
    variance.slack += r.of_sum(static_cast<double>(line.size())) * centre.value * centre.value;
    const Number deviation = root(r, r.add(variance, epsilon));
    for (Number& x : out) x = r.divide(x, deviation);
  });
  const auto parameter = [&](size_t input) {
    if (!call.optional(input)) return Array(y.type, y.shape);
    Shape shape = Shape::filled(y.rank() - 1, 1);
    shape[0] = call[input].count();
    return expanded(by_channel ? reshaped(call[input], shape) : call[input], y.shape);
  };
  const Array scale = parameter(1);
  const Array bias = parameter(2);
  for (int64_t i = 0; i < y.count(); ++i) y[i] = r.add(r.multiply(y[i], scale[i]), bias[i]);
  return only(std::move(y));
}

/// A pool over a box is one pool along each axis in turn.
Arrays pool(const Call& call) {
  const bool is_max = call.is("MaxPool");
  const bool counts_padding = call.integer("count_include_pad", 0) != 0;
  const Shape kernel = call.per_axis("kernel_shape", std::max(0, call[0].rank() - 2), 1);
  const Rounding r = call.rounding_for(call[0].type);
  const int64_t terms = kernel.count();
  Array y = call[0];
  int axis = 2;
  std::vector<Number> taps;
  for (const Window& w : windows_of(call, kernel)) {
    y = along(y, axis++, w.output, [&](Line line, Out out) {
      for (int64_t position = 0; position < w.output; ++position) {
        taps.clear();
        double count = 0;
        for (int64_t tap = 0; tap < w.kernel; ++tap) {
          const int64_t place = w.place(position, tap);
          const bool inside = place >= 0 && place < w.input;
          if (inside) taps.push_back(line[place]);
          count += inside || (counts_padding && place < w.input + w.after);
        }
        out[position] = is_max ? largest(r, taps) : r.divide(sum(r, taps, terms), {count});
        // The specification does not say what a window of nothing but padding gives.
        if (taps.empty() && (is_max || count == 0)) out[position] = {0, kInfinity};
      }
    });
  }
  return only(std::move(y));
}

}  // namespace

void add_reductions(Operators& operators) {
  const auto add_reduce = [&](const char* type, Reducer reducer) {
    operators[type] = [reducer](const Call& call) {
      std::vector<int64_t> axes = call.list("axes", 1);
      if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0) axes = axes_from(0, call[0].rank());
      Array y = reduce(call, axes, call.integer("keepdims", 1) != 0, reducer);
      for (Number& x : y.numbers) x.value = is_float(y.type) ? x.value : std::trunc(x.value);
      return only(std::move(y));
    };
  };
  add_reduce("ReduceSum", sum);
  add_reduce("ReduceMean", mean);
  add_reduce("ReduceMax", largest);
  add_reduce("ReduceMin", [](const Rounding&, Line line) {
    return std::accumulate(line.begin(), line.end(), Number{kInfinity}, smaller);
  });
  add_reduce("ReduceProd", [](const Rounding& r, Line line) {
    return std::accumulate(line.begin(), line.end(), Number{1},
                           [&](Number a, Number b) { return r.multiply(a, b); });
  });
  add_reduce("ReduceSumSquare", [](const Rounding& r, Line line) { return sum(r, squares(r, line)); });
  add_reduce("ReduceL2", [](const Rounding& r, Line line) { return root(r, sum(r, squares(r, line))); });
  operators["GlobalAveragePool"] = operators["GlobalMaxPool"] = [](const Call& call) {
    return only(reduce(call, axes_from(2, call[0].rank()), true, call.is("GlobalMaxPool") ? largest : mean));
  };
  operators["MaxPool"] = operators["AveragePool"] = pool;
  operators["ArgMax"] = operators["ArgMin"] = arg_max;
  operators["TopK"] = top_k;
  operators["CumSum"] = cumulative_sum;
  operators["Softmax"] = operators["LogSoftmax"] = softmax;
  operators["LayerNormalization"] = operators["InstanceNormalization"] = normalize;
}

}  // namespace samebit::float64
