#include <algorithm>

#include "tools/validate/float64/reductions.hpp"
#include "tools/validate/float64/steps.hpp"

namespace samebit::float64 {
namespace {

Shape pool_kernel_of(const Call& call) {
  return call.per_axis("kernel_shape", std::max(0, call[0].rank() - 2), 1);
}

/// A pool over a box is one pool along each axis in turn. `reducer` gets the taps that lie in the input, and
/// the number of those that lie in the input or its padding.
template <class Reducer>
Array pool(const Call& call, Array x, const Reducer& reducer) {
  int axis = 2;
  std::vector<Number> taps;
  for (const Window& w : windows_of(call, pool_kernel_of(call))) {
    x = along(x, axis++, w.output, [&](Line line, Out y) {
      for (int64_t position = 0; position < w.output; ++position) {
        taps.clear();
        int64_t with_padding = 0;
        for (int64_t tap = 0; tap < w.kernel; ++tap) {
          const int64_t place = w.place(position, tap);
          if (place >= 0 && place < w.input) taps.push_back(line[place]);
          with_padding += place < w.input + w.after;
        }
        y[position] = reducer(taps, with_padding);
      }
    });
  }
  return x;
}

Arrays average_pool(const Call& call) {
  const Rounding& r = call.rounding;
  const bool counts_padding = call.integer("count_include_pad", 0) != 0;
  const int64_t terms = pool_kernel_of(call).count();
  return only(pool(call, call[0], [&](Line taps, int64_t with_padding) {
    const int64_t count = counts_padding ? with_padding : std::ssize(taps);
    return count == 0 ? kUndefined : r.divide(sum(r, taps, terms), {static_cast<double>(count)});
  }));
}

Arrays lp_pool(const Call& call) {
  const Rounding& r = call.rounding;
  const auto p = static_cast<double>(call.integer("p", 2));
  const int64_t terms = pool_kernel_of(call).count();
  Array y = call[0];
  for (Number& x : y.numbers) x = call.inner(power(r, {std::abs(x.value), x.slack}, {p}));
  y = pool(call, std::move(y), [&](Line taps, int64_t) { return call.inner(sum(r, taps, terms)); });
  for (Number& x : y.numbers) {
    x = r.round(through(x, [&](double total) { return std::pow(std::max(total, 0.0), 1 / p); }));
    // 1 / p is rounded too.
    if (x.value > 0) x.slack += r.step * std::abs(x.value * std::log(x.value));
  }
  return only(std::move(y));
}

/// The index that each tap of the window at `position` has in a plane with these strides, or -1 in the
/// padding.
std::vector<int64_t> tap_indices(const std::vector<Window>& windows, const Shape& position,
                                 const Shape& strides) {
  std::vector<int64_t> indices{0};
  for (int axis = 0; axis < position.rank(); ++axis) {
    const Window& w = windows[axis];
    std::vector<int64_t> longer;
    for (const int64_t outer : indices) {
      for (int64_t tap = 0; tap < w.kernel; ++tap) {
        const int64_t place = w.place(position[axis], tap);
        longer.push_back(outer < 0 || place < 0 || place >= w.input ? -1 : outer + place * strides[axis]);
      }
    }
    indices = std::move(longer);
  }
  return indices;
}

/// Where the first of the largest taps of each window lies, in the flattened input.
Array max_pool_indices(const Call& call, const Array& maxima) {
  const Array& x = call[0];
  const std::vector<Window> windows = windows_of(call, pool_kernel_of(call));
  const Shape plane = x.shape.part(2, x.rank());
  const Shape map = maxima.shape.part(2, x.rank());
  Shape numbering = plane.strides();
  if (call.integer("storage_order", 0) != 0) {
    for (int axis = 0; axis < plane.rank(); ++axis) numbering[axis] = plane.part(0, axis).count();
  }
  Array y(DataType::kInt64, maxima.shape);
  Shape position = Shape::filled(map.rank(), 0);
  for (int64_t pixel = 0; pixel < map.count(); ++pixel, next_index(position, map)) {
    const std::vector<int64_t> offsets = tap_indices(windows, position, plane.strides());
    const std::vector<int64_t> numbers = tap_indices(windows, position, numbering);
    for (int64_t i = pixel, first = 0; i < y.count(); i += map.count(), first += plane.count()) {
      y[i] = {0, kInfinity};
      const auto index = [&](size_t tap) { return Number{static_cast<double>(first + numbers[tap])}; };
      for (size_t tap = offsets.size(); tap-- > 0;) {
        if (offsets[tap] >= 0 && x[first + offsets[tap]].value == maxima[i].value) y[i] = index(tap);
      }
      for (size_t tap = 0; tap < offsets.size(); ++tap) {
        if (offsets[tap] >= 0 && is_near_tie(x[first + offsets[tap]], maxima[i]))
          y[i] = either(y[i], index(tap));
      }
    }
  }
  return y;
}

Arrays max_pool(const Call& call) {
  const Number nothing{bounds_of(call[0].type).low, kInfinity};
  Arrays results =
      only(pool(call, call[0], [&](Line taps, int64_t) { return taps.empty() ? nothing : largest(taps); }));
  if (call.node.outputs.size() > 1) results.push_back(max_pool_indices(call, results[0]));
  return results;
}

Arrays global_pool(const Call& call) {
  const bool is_max = call.is("GlobalMaxPool");
  const Rounding rounding = call.rounding_for(call[0].type);
  return only(truncated(reduce(call[0], axes_from(2, call[0].rank()), true,
                               [&](Line line) { return is_max ? largest(line) : mean(rounding, line); })));
}

Arrays global_lp_pool(const Call& call) {
  Attributes attributes = call.node.attributes;
  const Shape kernel = call[0].shape.part(2, call[0].rank());
  attributes.push_back({.name = "kernel_shape", .integers = {kernel.begin(), kernel.end()}});
  return only(Steps(call)("LpPool", {call[0]}, attributes));
}

/// Adds each tap of each window to the pixel that it would have been read from.
Arrays columns_to_image(const Call& call) {
  const Array& x = call[0];
  const Shape image(call[1].integers());
  const Shape block(call[2].integers());
  require(x.rank() == 3 && block.count() > 0, "it needs three axes and a block");
  Shape shape{x.shape[0], x.shape[1] / block.count()};
  for (const int64_t extent : image) shape.push_back(extent);
  Array y(x.type, shape);
  const std::vector<Window> windows =
      windows_of({call.node, call.opset, {&y}, call.rounding, call.peak}, block);
  Shape map;
  for (const Window& window : windows) map.push_back(window.output);
  require(map.count() == x.shape[2] && x.shape[1] % block.count() == 0, "the columns do not fit the image");
  const Rounding rounding = call.rounding_for(x.type);
  Shape position = Shape::filled(map.rank(), 0);
  for (int64_t column = 0; column < x.shape[2]; ++column, next_index(position, map)) {
    const std::vector<int64_t> offsets = tap_indices(windows, position, image.strides());
    const int64_t taps = std::ssize(offsets);
    for (int64_t row = 0; row < x.shape[0] * x.shape[1]; ++row) {
      if (offsets[row % taps] < 0) continue;
      Number& pixel = y[row / taps * image.count() + offsets[row % taps]];
      pixel = rounding.add(pixel, x[row * x.shape[2] + column]);
    }
  }
  return only(std::move(y));
}

}  // namespace

void add_pooling(Operators& operators) {
  operators["AveragePool"] = average_pool;
  operators["Col2Im"] = columns_to_image;
  operators["GlobalAveragePool"] = operators["GlobalMaxPool"] = global_pool;
  operators["GlobalLpPool"] = global_lp_pool;
  operators["LpPool"] = lp_pool;
  operators["MaxPool"] = max_pool;
}

}  // namespace samebit::float64
