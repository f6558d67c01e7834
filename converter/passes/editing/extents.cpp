#include "converter/passes/editing/extents.hpp"

#include <algorithm>

#include "converter/passes/editing/layers.hpp"

namespace samebit::passes {
namespace {

// Far below the -1 that a shape may hold. Symbols count down from kUnknown.
constexpr int64_t kUnknown = -(int64_t{1} << 40);

bool is_index_type(DataType type) { return type == DataType::kInt32 || type == DataType::kInt64; }

/// Here and below, kDynamic marks an extent that could not be followed.
Shape broadcast_symbols(const Shape& a, const Shape& b) {
  const int rank = std::max(a.rank(), b.rank());
  Shape result = with_rank(a, rank);
  const Shape other = with_rank(b, rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (other[axis] != 1 && other[axis] != result[axis])
      result[axis] = result[axis] == 1 ? other[axis] : kDynamic;
  }
  return result;
}

/// The extent that, with those of `part` that were followed, makes as many elements as `whole` has.
int64_t missing_extent(const Shape& whole, const Shape& part) {
  std::vector<int64_t> symbols;
  int64_t count = 1;
  for (const int64_t extent : whole) {
    if (is_symbol(extent)) {
      symbols.push_back(extent);
    } else if (__builtin_mul_overflow(count, extent, &count)) {
      return kDynamic;
    }
  }
  for (const int64_t extent : part) {
    if (extent == kDynamic) continue;
    if (const auto found = std::find(symbols.begin(), symbols.end(), extent); found != symbols.end()) {
      symbols.erase(found);
    } else if (extent > 0 && count % extent == 0) {
      count /= extent;
    } else {
      return kDynamic;
    }
  }
  if (symbols.empty()) return count;
  return symbols.size() == 1 && count == 1 ? symbols[0] : kDynamic;
}

Shape reshaped(const Shape& input, const Tensor& request, bool allow_zero) {
  Shape result;
  for (int axis = 0; axis < request.count(); ++axis) {
    int64_t extent = request.as<int64_t>()[axis];
    if (extent == 0 && !allow_zero) extent = axis < input.rank() ? input[axis] : kDynamic;
    result.push_back(extent == kUnknown ? kDynamic : extent);
  }
  if (std::count(result.begin(), result.end(), kDynamic) == 1) {
    const int64_t missing = missing_extent(input, result);
    std::replace(result.begin(), result.end(), kDynamic, missing);
  }
  return result;
}

Shape expanded(const Shape& input, const Tensor& request) {
  Shape target;
  for (const int64_t extent : integers(request)) {
    target.push_back(extent == kUnknown ? kDynamic : extent == -1 ? 1 : extent);
  }
  return broadcast_symbols(input, target);
}

/// For layers that only add or drop axes: the symbols keep their order, unless one was dropped.
Shape with_symbols_in_order(const Shape& input, Shape output) {
  if (std::count_if(input.begin(), input.end(), is_symbol) !=
      std::count(output.begin(), output.end(), kDynamic)) {
    return output;
  }
  int64_t* next = output.begin();
  for (const int64_t extent : input) {
    if (!is_symbol(extent)) continue;
    next = std::find(next, output.end(), kDynamic);
    *next = extent;
  }
  return output;
}

Shape gathered(const Shape& input, int axis, const Shape& indices) {
  Shape result = input.part(0, axis);
  for (const int64_t extent : indices) result.push_back(extent);
  for (const int64_t extent : input.part(axis + 1, input.rank())) result.push_back(extent);
  return result;
}

}  // namespace

void Extents::add_source(ValueId value, const Fact& fact) { record(value, fact, fact.shape, {}); }

void Extents::add_layer(const Layer& layer, std::span<const Fact> facts) {
  const std::vector<ValueId> reads = layer.reads();
  const auto is_traceable = [&](ValueId value) { return facts[value].ranked && !facts[value].dead; };
  if (layer.outputs.size() == 1 && is_traceable(layer.outputs[0]) &&
      std::all_of(reads.begin(), reads.end(), is_traceable)) {
    record(layer.outputs[0], facts[layer.outputs[0]], trace_shape(layer, facts),
           trace_elements(layer, facts));
    return;
  }
  for (const ValueId output : layer.outputs) {
    add_source(output, facts[output]);
  }
}

void Extents::record(ValueId value, const Fact& fact, const Shape& traced_shape,
                     const Tensor& traced_elements) {
  shapes_.resize(std::max<size_t>(shapes_.size(), value + 1));
  elements_.resize(shapes_.size());
  if (fact.dead) return;

  Shape& shape = shapes_[value] = fact.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kDynamic && traced_shape.rank() == shape.rank()) shape[axis] = traced_shape[axis];
    if (shape[axis] == kDynamic) shape[axis] = kUnknown - ++symbols_;
  }

  if (!is_index_type(fact.type) || !fact.is_fixed() || fact.shape.count() > kMaxRank) return;
  std::vector<int64_t> elements =
      traced_elements ? integers(traced_elements) : std::vector<int64_t>(fact.shape.count(), kUnknown);
  const std::vector<int64_t> known = fact.value ? integers(fact.value) : std::vector<int64_t>();
  for (size_t i = 0; i < known.size(); ++i) {
    if (!fact.known || fact.known.as<bool>()[i]) elements[i] = known[i] < -1 ? kUnknown : known[i];
  }
  elements_[value] = Tensor::of(fact.shape, elements);
}

Shape Extents::trace_shape(const Layer& layer, std::span<const Fact> facts) const {
  const Shape& input = shapes_[layer.inputs[0]];
  Shape result = facts[layer.outputs[0]].shape;
  if (result.is_fixed()) return result;

  if (layer.as<op::Elementwise>()) {
    result = input;
    for (const ValueId operand : layer.operands) result = broadcast_symbols(result, shapes_[operand]);
  } else if (!layer.operands.empty()) {
    return result;
  } else if (layer.as<op::Softmax>()) {
    result = input;
  } else if (const auto* transpose = layer.as<op::Transpose>()) {
    result = permuted(input, transpose_order(*transpose));
  } else if (layer.as<op::Squeeze>() || layer.as<op::Unsqueeze>()) {
    result = with_symbols_in_order(input, result);
  } else if (const auto* reshape = layer.as<op::Reshape>(); reshape && elements_[layer.inputs[1]]) {
    result = reshaped(input, elements_[layer.inputs[1]], reshape->allow_zero);
  } else if (layer.as<op::Expand>() && elements_[layer.inputs[1]]) {
    result = expanded(input, elements_[layer.inputs[1]]);
  } else if (const auto* gather = layer.as<op::Gather>();
             gather && gather->indexing == op::Indexing::Slices) {
    result = gathered(input, resolve_axis(gather->axis, input.rank()), shapes_[layer.inputs[1]]);
  } else if (const auto axes = sliced_axes(layer, facts)) {
    result = input;
    for (const int axis : *axes) result[axis] = kDynamic;
  }
  return result;
}

Tensor Extents::trace_elements(const Layer& layer, std::span<const Fact> facts) const {
  const Fact& output = facts[layer.outputs[0]];
  if (!is_index_type(output.type) || !output.is_fixed() || output.is_constant() || !layer.operands.empty()) {
    return {};
  }
  for (const Instruction& step : layer.expression) {
    if ((step.opcode != Opcode::kInput && step.opcode != Opcode::kCast) || !is_index_type(step.type))
      return {};
  }
  const ValueId first = layer.inputs[0];
  if (layer.as<op::ShapeOf>()) return Tensor::list<int64_t>({shapes_[first].begin(), shapes_[first].end()});
  if (layer.as<op::Elementwise>() || only_reshapes(layer)) return elements_[first];
  if (!layer.as<op::Concat>() && !layer.as<op::Slice>() && !layer.as<op::Gather>()) return {};

  // These only move elements, so their references move symbols as well.
  std::vector<Tensor> inputs(layer.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId input = layer.inputs[i];
    if (input == kAbsent) continue;
    if (i == 0 || layer.as<op::Concat>()) {
      inputs[i] = elements_[input];
    } else if (facts[input].is_constant()) {
      inputs[i] = facts[input].value;
    }
    if (!inputs[i]) return {};
  }
  return evaluate_primitive(layer.primitive, inputs);
}

}  // namespace samebit::passes
