#include <algorithm>
#include <numeric>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

bool names_axis(const std::vector<int64_t>& axes, int axis, int rank) {
  return std::any_of(axes.begin(), axes.end(),
                     [&](int64_t each) { return resolve_axis(each, rank) == axis; });
}

Array reshape(const Call& call) {
  Shape shape(call.list("shape", 1));
  for (int axis = 0; axis < std::min(shape.rank(), call[0].rank()); ++axis) {
    if (shape[axis] == 0 && call.integer("allowzero", 0) == 0) shape[axis] = call[0].shape[axis];
  }
  if (int64_t* open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = call[0].count() / std::max<int64_t>(1, shape.count());
  }
  return reshaped(call[0], shape);
}

Array flatten(const Call& call) {
  const Shape& shape = call[0].shape;
  const int axis = call.integer("axis", 1) == shape.rank() ? shape.rank() : call.axis(1);
  return reshaped(call[0], {shape.part(0, axis).count(), shape.part(axis, shape.rank()).count()});
}

Array squeeze(const Call& call) {
  const std::vector<int64_t> axes = call.list("axes", 1);
  const Shape& from = call[0].shape;
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (axes.empty() ? from[axis] != 1 : !names_axis(axes, axis, from.rank())) shape.push_back(from[axis]);
  }
  return reshaped(call[0], shape);
}

Array unsqueeze(const Call& call) {
  const std::vector<int64_t> axes = call.list("axes", 1);
  Shape shape = Shape::filled(call[0].rank() + std::ssize(axes), 1);
  for (int axis = 0, next = 0; axis < shape.rank() && next < call[0].rank(); ++axis) {
    if (!names_axis(axes, axis, shape.rank())) shape[axis] = call[0].shape[next++];
  }
  return reshaped(call[0], shape);
}

Array transpose(const Call& call) {
  Shape order = call.per_axis("perm", call[0].rank(), 0);
  if (call.list("perm").empty()) {
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.begin(), order.end());
  }
  return transposed(call[0], order);
}

Array slice(const Call& call) {
  const Array& x = call[0];
  const std::vector<int64_t> starts = call.list("starts", 1);
  const std::vector<int64_t> ends = call.list("ends", 2);
  const std::vector<int64_t> axes = call.list("axes", 3);
  const std::vector<int64_t> steps = call.list("steps", 4);
  Shape shape = x.shape;
  Shape strides = shape.strides();
  int64_t offset = 0;
  for (int i = 0; i < std::ssize(starts); ++i) {
    const int axis = resolve_axis(axes.empty() ? i : axes.at(i), x.rank());
    const int64_t extent = shape[axis];
    const int64_t step = std::clamp<int64_t>(steps.empty() ? 1 : steps.at(i), -extent - 1, extent + 1);
    require(step != 0, "a step is 0");
    const auto bound = [&](int64_t place, int64_t least) {
      return std::min(std::max(place < 0 ? place + extent : place, least), step > 0 ? extent : extent - 1);
    };
    const int64_t start = bound(starts[i], 0);
    const int64_t distance = (bound(ends.at(i), step > 0 ? 0 : -1) - start) * (step > 0 ? 1 : -1);
    shape[axis] = distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1;
    offset += start * strides[axis];
    strides[axis] *= step;
  }
  return strided(x, shape, strides, offset);
}

Arrays split(const Call& call) {
  const int axis = call.axis(0);
  const int64_t extent = call[0].shape[axis];
  const int64_t parts = std::ssize(call.node.outputs);
  const std::vector<int64_t> lengths = call.list("split", 1);
  const Shape strides = call[0].shape.strides();
  Arrays results;
  for (int64_t part = 0, start = 0; part < parts; ++part) {
    Shape shape = call[0].shape;
    shape[axis] = lengths.empty() ? std::min((extent + parts - 1) / parts, extent - start) : lengths.at(part);
    results.push_back(strided(call[0], shape, strides, start * strides[axis]));
    start += shape[axis];
  }
  return results;
}

Array concat(const Call& call) {
  const int axis = call.axis(0);
  Shape shape = call[0].shape;
  for (size_t i = 1; i < call.inputs.size(); ++i) shape[axis] += call[i].shape[axis];
  const int64_t rows = shape.part(0, axis).count();
  Array y(call[0].type, {0});
  y.numbers.reserve(shape.count());
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const int64_t length = call[i].count() / rows;
      const auto first = call[i].numbers.begin() + row * length;
      y.numbers.insert(y.numbers.end(), first, first + length);
    }
  }
  return reshaped(std::move(y), shape);
}

Array expand(const Call& call) {
  // Some exporters write -1 for an extent that stays.
  Shape shape(call[1].integers());
  std::replace(shape.begin(), shape.end(), -1, 1);
  return expanded(call[0], broadcast(call[0].shape, shape));
}

/// Element i of the new `axis` is the old element `source(i)`, or `fill` where that is negative.
Array remap(const Array& x, int axis, int64_t length, Number fill,
            const std::function<int64_t(int64_t)>& source) {
  std::vector<int64_t> sources;
  for (int64_t i = 0; i < length; ++i) sources.push_back(x.shape[axis] == 0 ? -1 : source(i));
  return along(x, axis, length, [&](Line line, Out y) {
    for (int64_t i = 0; i < length; ++i) y[i] = sources[i] < 0 ? fill : line[sources[i]];
  });
}

Array tile(const Call& call) {
  const std::vector<int64_t> repeats = call[1].integers();
  Array y = call[0];
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int64_t extent = y.shape[axis];
    y = remap(y, axis, checked_multiply(extent, repeats.at(axis)), {}, [&](int64_t i) { return i % extent; });
  }
  return y;
}

Array pad(const Call& call) {
  const std::vector<int64_t> pads = call.list("pads", 1);
  const std::vector<int64_t> axes = call.list("axes", 3);
  const std::string mode = call.word("mode", "constant");
  const Number fill = call.optional(2) && call[2].count() > 0 ? call[2][0] : Number{call.real("value", 0)};
  const int count = static_cast<int>(pads.size() / 2);
  Array y = call[0];
  for (int i = 0; i < count; ++i) {
    if (pads[i] == 0 && pads[count + i] == 0) continue;
    const int axis = resolve_axis(axes.empty() ? i : axes.at(i), y.rank());
    // Negative pads crop first.
    const int64_t first = std::max<int64_t>(0, -pads[i]);
    const int64_t kept = y.shape[axis] - first + std::min<int64_t>(0, pads[count + i]);
    y = remap(y, axis, y.shape[axis] + pads[i] + pads[count + i], fill, [&](int64_t position) -> int64_t {
      const int64_t place = position - pads[i] - first;
      if (place >= 0 && place < kept) return first + place;
      if (mode == "constant" || kept <= 0) return -1;
      if (mode == "edge" || kept == 1) return first + std::clamp<int64_t>(place, 0, kept - 1);
      const int64_t period = mode == "wrap" ? kept : 2 * kept - 2;
      const int64_t phase = (place % period + period) % period;
      return first + (phase < kept ? phase : period - phase);
    });
  }
  return y;
}

Array center_crop_pad(const Call& call) {
  const std::vector<int64_t> extents = call[1].integers();
  const std::vector<int64_t> axes = call.list("axes");
  Array y = call[0];
  for (int i = 0; i < std::ssize(extents); ++i) {
    const int axis = resolve_axis(axes.empty() ? i : axes.at(i), y.rank());
    const int64_t from = y.shape[axis];
    const int64_t to = extents[i];
    const int64_t first = from > to ? (from - to) / 2 : -((to - from) / 2);
    y = remap(y, axis, to, {},
              [&](int64_t position) { return first + position < from ? first + position : -1; });
  }
  return y;
}

Array triangle(const Call& call) {
  Array y = call[0];
  require(y.rank() >= 2, "the input holds no matrix");
  const int64_t rows = y.shape[y.rank() - 2];
  const int64_t columns = y.shape[y.rank() - 1];
  const int64_t k = call.optional(1) ? call[1].integers().at(0) : 0;
  const bool is_upper = call.integer("upper", 1) != 0;
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t diagonal = i % columns - i / columns % rows;
    if (is_upper ? diagonal < k : diagonal > k) y[i] = {};
  }
  return y;
}

/// Outside training it drops nothing.
Arrays dropout(const Call& call) {
  Arrays results = only(call[0]);
  if (call.node.outputs.size() < 2) return results;
  Array& mask = results.emplace_back(call.opset < 10 ? call[0].type : DataType::kBool, call[0].shape);
  std::fill(mask.numbers.begin(), mask.numbers.end(), Number{1});
  return results;
}

Array move_blocks(const Call& call) {
  const int64_t b = call.integer("blocksize", 0);
  require(call[0].rank() == 4 && b > 0, "it needs four axes and a block size");
  const bool depth_first = call.word("mode", "DCR") == "DCR";
  const Shape& s = call[0].shape;
  if (call.is("SpaceToDepth")) {
    const Array blocks = reshaped(call[0], {s[0], s[1], s[2] / b, b, s[3] / b, b});
    return reshaped(transposed(blocks, depth_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4}),
                    {s[0], s[1] * b * b, s[2] / b, s[3] / b});
  }
  const int64_t c = s[1] / b / b;
  const Array blocks = depth_first
                           ? transposed(reshaped(call[0], {s[0], b, b, c, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
                           : transposed(reshaped(call[0], {s[0], c, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return reshaped(blocks, {s[0], c, s[2] * b, s[3] * b});
}

}  // namespace

void add_moves(Operators& operators) {
  const auto add = [&](const char* type, Array (*function)(const Call&)) {
    operators[type] = [function](const Call& call) { return only(function(call)); };
  };
  add("Identity", [](const Call& call) { return call[0]; });
  add("Reshape", reshape);
  add("Flatten", flatten);
  add("Squeeze", squeeze);
  add("Unsqueeze", unsqueeze);
  add("Transpose", transpose);
  add("Slice", slice);
  add("Concat", concat);
  add("Expand", expand);
  add("Tile", tile);
  add("Pad", pad);
  add("DepthToSpace", move_blocks);
  add("SpaceToDepth", move_blocks);
  add("CenterCropPad", center_crop_pad);
  add("Trilu", triangle);
  operators["Dropout"] = dropout;
  operators["Split"] = split;
}

}  // namespace samebit::float64
