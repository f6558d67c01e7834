#include <algorithm>
#include <array>
#include <numeric>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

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
  if (call.integer("sorted", 1) != 0 || !call.rounding.is_lenient) return results;
  // Any order is right then.
  for (Array& result : results) {
    for (Number& x : result.numbers) x.slack = kInfinity;
  }
  return results;
}

Arrays hardmax(const Call& call) {
  return only(along_softmax_axis(call, [](Line line, Out y) {
    const int64_t winner = ranking(line, true, 1)[0];
    bool is_contested = false;
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      y[i] = truth(false, i != winner && is_near_tie(line[i], line[winner]));
      is_contested = is_contested || y[i].slack > 0;
    }
    y[winner] = truth(true, is_contested);
  }));
}

/// The flat indices of the elements that are not zero.
Array non_zero_places(const Array& x) {
  Array places(DataType::kInt64, {0});
  for (int64_t i = 0; i < x.count(); ++i) {
    if (x[i].value != 0) places.numbers.push_back({static_cast<double>(i)});
    places.is_open = places.is_open || is_near_tie(x[i], {});
  }
  places.shape = {places.count()};
  return places;
}

Arrays non_zero(const Call& call) {
  const Shape& shape = call[0].shape;
  const Shape strides = shape.strides();
  const Array found = non_zero_places(call[0]);
  const std::vector<int64_t> places = found.integers();
  Array y(DataType::kInt64, {shape.rank(), found.count()});
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t axis = i / found.count();
    const int64_t index = places[i % found.count()] / strides[axis] % shape[axis];
    y[i].value = static_cast<double>(index);
  }
  y.is_open = found.is_open;
  return only(std::move(y));
}

Arrays compress(const Call& call) {
  const bool flattens = !call.node.attribute("axis");
  const Array x = flattens ? reshaped(call[0], {call[0].count()}) : call[0];
  const int axis = flattens ? 0 : call.axis(0);
  const Array found = non_zero_places(call[1]);
  const std::vector<int64_t> places = found.integers();
  require(places.empty() || places.back() < x.shape[axis], "the condition is too long");
  Array y = along(x, axis, found.count(), [&](Line line, Out out) {
    for (size_t i = 0; i < places.size(); ++i) out[i] = line[places[i]];
  });
  y.is_open = found.is_open;
  return only(std::move(y));
}

struct Interval {
  Number low, high;
};
using Box = std::array<Interval, 2>;

Number length(const Rounding& rounding, Number low, Number high) {
  return rounding.round({high.value - low.value, high.slack + low.slack});
}

Box box_at(const Call& call, int64_t index) {
  const bool is_centred = call.integer("center_point_box", 0) != 0;
  Box box;
  for (int axis = 0; axis < 2; ++axis) {
    const Number a = call[0][4 * index + axis];
    const Number b = call[0][4 * index + axis + 2];
    const Number half{b.value / 2, b.slack / 2};
    box[axis] = is_centred ? Interval{call.rounding.subtract(a, half), call.rounding.add(a, half)}
                           : Interval{smaller(a, b), larger(a, b)};
  }
  return box;
}

Number intersection_over_union(const Rounding& r, const Box& a, const Box& b) {
  Number common{1};
  for (int axis = 0; axis < 2; ++axis) {
    const Number side = length(r, larger(a[axis].low, b[axis].low), smaller(a[axis].high, b[axis].high));
    if (side.value + side.slack <= r.tiny) return {};
    common = r.multiply(common, {std::max(side.value, 0.0), side.slack});
  }
  const auto area = [&](const Box& box) {
    return r.multiply(length(r, box[0].low, box[0].high), length(r, box[1].low, box[1].high));
  };
  return r.divide(common, r.subtract(r.add(area(a), area(b)), common));
}

/// Appends the batch, the class and the index of each box that stays, for one batch and one class.
void suppress(const Call& call, int64_t batch, int64_t label, Array& selected) {
  const auto scalar = [&](size_t input, double otherwise) {
    return call.optional(input) && call[input].count() > 0 ? call[input][0] : Number{otherwise};
  };
  const Number most_overlap = scalar(3, 0);
  const Number least_score = scalar(4, -kInfinity);
  const bool has_least_score = least_score.value > -kInfinity;
  const int64_t count = call[1].shape[2];
  const Line scores = Line(call[1].numbers).subspan((batch * call[1].shape[1] + label) * count, count);
  const std::vector<int64_t> order = ranking(scores, true, count);
  const auto doubt = [&](bool is_in_doubt) { selected.is_open = selected.is_open || is_in_doubt; };
  std::vector<Box> kept;
  for (int64_t i = 0; i < count && static_cast<double>(kept.size()) < scalar(2, 0).value; ++i) {
    const Number score = scores[order[i]];
    // The specification's text keeps a score that equals the threshold, and its reference implementation does
    // not.
    doubt(has_least_score && (is_near_tie(score, least_score) ||
                              (call.rounding.is_lenient && score.value == least_score.value)));
    if (has_least_score && score.value <= least_score.value) break;
    doubt(i + 1 < count && is_near_tie(score, scores[order[i + 1]]));
    const Box box = box_at(call, batch * count + order[i]);
    bool is_suppressed = false;
    bool is_close = false;
    for (const Box& other : kept) {
      const Number overlap = intersection_over_union(call.rounding, box, other);
      is_suppressed = is_suppressed || overlap.value > most_overlap.value;
      is_close = is_close || is_near_tie(overlap, most_overlap);
    }
    doubt(is_close);
    if (is_suppressed) continue;
    kept.push_back(box);
    for (const int64_t entry : {batch, label, order[i]})
      selected.numbers.push_back({static_cast<double>(entry)});
  }
}

Arrays non_max_suppression(const Call& call) {
  const Shape& scores = call[1].shape;
  require(scores.rank() == 3 && call[0].shape == Shape{scores[0], scores[2], 4},
          "the boxes do not fit the scores");
  Array selected(DataType::kInt64, {0});
  for (int64_t batch = 0; batch < scores[0]; ++batch) {
    for (int64_t label = 0; label < scores[1]; ++label) suppress(call, batch, label, selected);
  }
  selected.shape = {selected.count() / 3, 3};
  return only(std::move(selected));
}

Arrays unique(const Call& call) {
  const Array x = call.node.attribute("axis") ? call[0] : reshaped(call[0], {call[0].count()});
  const int axis = call.node.attribute("axis") ? call.axis(0) : 0;
  std::vector<std::vector<double>> slices(x.shape[axis]);
  const int64_t inner = x.shape.part(axis + 1, x.rank()).count();
  for (int64_t i = 0; i < x.count(); ++i) {
    require(!std::isnan(x[i].value), "the order of NaNs is not specified");
    slices[i / inner % x.shape[axis]].push_back(x[i].value);
  }
  std::map<std::vector<double>, std::vector<double>> places;
  for (size_t i = 0; i < slices.size(); ++i) places[slices[i]].push_back(static_cast<double>(i));
  std::vector<std::vector<double>> groups;
  groups.reserve(places.size());
  for (const auto& entry : places) groups.push_back(entry.second);
  if (call.integer("sorted", 1) == 0) std::ranges::sort(groups);

  std::vector<double> first, counts, inverse(slices.size());
  for (const std::vector<double>& group : groups) {
    for (const double place : group) inverse[static_cast<size_t>(place)] = static_cast<double>(first.size());
    first.push_back(group[0]);
    counts.push_back(static_cast<double>(group.size()));
  }
  Array y = along(x, axis, std::ssize(first), [&](Line line, Out out) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = line[static_cast<size_t>(first[i])];
  });
  y.is_open = std::ranges::any_of(x.numbers, [](Number each) { return each.slack > 0; });
  return {y, Array::list(DataType::kInt64, first), Array::list(DataType::kInt64, inverse),
          Array::list(DataType::kInt64, counts)};
}

}  // namespace

void add_selection(Operators& operators) {
  operators["Unique"] = unique;
  operators["ArgMax"] = operators["ArgMin"] = arg_max;
  operators["Compress"] = compress;
  operators["Hardmax"] = hardmax;
  operators["NonMaxSuppression"] = non_max_suppression;
  operators["NonZero"] = non_zero;
  operators["TopK"] = top_k;
}

}  // namespace samebit::float64
