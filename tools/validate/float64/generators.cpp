#include <algorithm>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

Array from_attribute(const onnx::Attribute& value) {
  using enum onnx::AttributeType;
  if (value.type == kFloat) return reshaped(Array::list(DataType::kFloat32, {value.number}), {});
  if (value.type == kInt) return Array(Tensor::scalar(value.integer));
  if (value.type == kFloats) return Array(Tensor::list(value.numbers));
  if (value.type == kInts) return Array(Tensor::list(value.integers));
  require(static_cast<bool>(value.tensor.value), "the type is not covered");
  return Array(value.tensor.value);
}

Array constant_of_shape(const Call& call) {
  const onnx::Attribute* value = call.node.attribute("value");
  return expanded(value ? reshaped(from_attribute(*value), {}) : Array(DataType::kFloat32, {}),
                  Shape(call[0].integers()));
}

Array shape_of(const Call& call) {
  const int rank = call[0].rank();
  const auto bound = [&](int64_t x) { return std::clamp<int64_t>(x < 0 ? x + rank : x, 0, rank); };
  const int64_t start = bound(call.integer("start", 0));
  const int64_t end = std::max(start, bound(call.integer("end", rank)));
  return Array::list(DataType::kInt64, {call[0].shape.begin() + start, call[0].shape.begin() + end});
}

Array range(const Call& call) {
  const Number start = call[0].numbers.at(0);
  const Number delta = call[2].numbers.at(0);
  const Rounding r = call.rounding_for(call[0].type);
  const Number steps = r.divide(r.subtract(call[1].numbers.at(0), start), delta);
  const double count = std::max(0.0, std::ceil(steps.value));
  require(count < 0x1p40, "the range has no end");
  Array y(call[0].type, {static_cast<int64_t>(count)});
  const double whole = std::round(steps.value);
  y.is_open = steps.value != whole && is_near_tie(steps, {whole});
  for (int64_t i = 0; i < y.count(); ++i) {
    y[i] = r.add(start, r.multiply({static_cast<double>(i)}, delta));
    // Adding `delta` again and again is allowed.
    y[i].slack += r.sum_unit * static_cast<double>(i) * std::max(std::abs(y[i].value), std::abs(start.value));
  }
  return y;
}

Array eye_like(const Call& call) {
  require(call[0].rank() == 2, "the input is no matrix");
  Array y(call.type("dtype", call[0].type), call[0].shape);
  const int64_t columns = y.shape[1];
  const int64_t diagonal = call.integer("k", 0);
  for (int64_t i = 0; i < y.count(); ++i) y[i].value = i % columns - i / columns == diagonal;
  return y;
}

Array one_hot(const Call& call) {
  const int64_t depth = call[1].integers().at(0);
  const Number off = call[2].numbers.at(0);
  const Number on = call[2].numbers.at(1);
  const int axis = resolve_axis(call.integer("axis", -1), call[0].rank() + 1);
  Array indices = call[0];
  indices.type = DataType::kInt64;
  indices.shape = call[0].shape.part(0, axis);
  indices.shape.push_back(1);
  for (const int64_t extent : call[0].shape.part(axis, call[0].rank())) indices.shape.push_back(extent);
  Array y = along(truncated(std::move(indices)), axis, depth, [&](Line line, Out out) {
    const Number index = line[0];
    for (int64_t i = 0; i < depth; ++i) {
      const auto names = [&](int64_t place) {
        return std::abs(index.value - static_cast<double>(place)) <= index.slack;
      };
      const bool is_named = names(i) || (call.opset >= 11 && names(i - depth));
      const bool is_hot =
          index.value == static_cast<double>(index.value < 0 && call.opset >= 11 ? i - depth : i);
      out[i] = is_hot ? on : off;
      if (is_named && index.slack > 0) out[i] = either(out[i], is_hot ? off : on);
    }
  });
  y.type = call[2].type;
  return y;
}

}  // namespace

void add_generators(Operators& operators) {
  const auto add = [&](const char* type, Array (*function)(const Call&)) {
    operators[type] = [function](const Call& call) { return only(function(call)); };
  };
  add("Constant", [](const Call& call) { return from_attribute(call.node.attributes.at(0)); });
  add("ConstantOfShape", constant_of_shape);
  add("EyeLike", eye_like);
  add("OneHot", one_hot);
  add("Range", range);
  add("Shape", shape_of);
  add("Size", [](const Call& call) { return Array(Tensor::scalar(call[0].shape.count())); });
}

}  // namespace samebit::float64
