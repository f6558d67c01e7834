#include <algorithm>

#include "runtime/primitives/evaluate.hpp"
#include "runtime/primitives/layer_rules.hpp"

namespace samebit::rules {
namespace {

bool is_small(const Fact& fact) { return fact.is_fixed() && fact.shape.count() <= kMaxInferredElements; }

/// The elements of a small tensor, with anything in place of those that are not known.
Tensor elements_of(const Fact& fact) {
  return fact.value ? fact.value : Tensor::zeros(fact.type, fact.shape);
}

Tensor mask_of(const Fact& fact) {
  if (fact.known) return fact.known;
  Tensor mask = Tensor::zeros(DataType::kBool, fact.shape);
  if (fact.value) std::memset(mask.data, 1, mask.bytes());
  return mask;
}

void set_elements(Fact& fact, const Tensor& elements, const Tensor& mask) {
  const int64_t unknown = std::count(mask.as<uint8_t>(), mask.as<uint8_t>() + mask.count(), 0);
  if (unknown > 0 && unknown == mask.count()) return;
  fact.value = elements;
  if (unknown > 0) fact.known = mask;
}

/// How many of the first inputs a primitive only moves elements from.
size_t moved_inputs(const Primitive& primitive, size_t count) {
  if (is_one_of<op::Concat, op::Merge>(primitive)) return count;
  return is_one_of<op::Elementwise, op::Gather, op::Slice, op::Reshape, op::Squeeze, op::Unsqueeze,
                   op::Expand, op::Transpose, op::Switch>(primitive);
}

void propagate_shape(const Shape& shape, Fact& result) {
  const Tensor extents = Tensor::zeros(DataType::kInt64, result.shape);
  const Tensor mask = Tensor::zeros(DataType::kBool, result.shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    extents.as<int64_t>()[axis] = shape[axis];
    mask.as<bool>()[axis] = shape[axis] != kDynamic;
  }
  set_elements(result, extents, mask);
}

}  // namespace

// Where elements are only partly known, a primitive that moves them moves their masks in the same way.
void propagate_values(const Primitive& primitive, const Inputs& in, std::span<Fact> results) {
  if (!is_small(results[0])) return;
  if (is_one_of<op::ShapeOf>(primitive)) return propagate_shape(in[0].shape, results[0]);
  if (is_one_of<op::Merge>(primitive) && !in[0].dead && !in[1].dead) return;

  const size_t moved = moved_inputs(primitive, in.size());
  const auto live = [&](size_t i) { return in.has(i) && !in[i].dead; };
  bool complete = true;
  bool any_known = false;
  for (size_t i = 0; i < in.size(); ++i) {
    if (!live(i)) continue;
    any_known = any_known || (i < moved && in[i].value);
    if (has_elements(in[i])) continue;
    if (i >= moved || !is_small(in[i])) return;
    complete = false;
  }
  if (!complete && !any_known) return;

  std::vector<Tensor> tensors(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (live(i)) tensors[i] = elements_of(in[i]);
  }
  const std::vector<Tensor> values = compute(primitive, tensors, results);
  if (complete) {
    for (size_t i = 0; i < results.size(); ++i) results[i].value = values[i];
    return;
  }
  for (size_t i = 0; i < moved; ++i) {
    if (live(i)) tensors[i] = mask_of(in[i]);
  }
  const Fact mask = Fact::of(DataType::kBool, results[0].shape);
  set_elements(results[0], values[0], compute(primitive, tensors, {&mask, 1})[0]);
}

// An element is known where every input's is.
void propagate_values(const Expression& expression, const Inputs& in, Fact& result) {
  if (!is_small(result)) return;
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in[i].value || !is_small(in[i])) return;
  }
  const Expression both = {{Opcode::kInput, DataType::kBool, 0},
                           {Opcode::kInput, DataType::kBool, 1},
                           {Opcode::kAnd, DataType::kBool, 0, 1}};
  std::vector<Tensor> tensors(in.size());
  Tensor mask = Tensor::zeros(DataType::kBool, result.shape);
  std::memset(mask.data, 1, mask.bytes());
  for (size_t i = 0; i < in.size(); ++i) {
    tensors[i] = in[i].value;
    if (!in[i].known) continue;
    const std::array masks = {mask, in[i].known};
    mask = Tensor::zeros(DataType::kBool, result.shape);
    run_expression(both, masks, mask);
  }
  const Tensor elements = Tensor::zeros(result.type, result.shape);
  run_expression(expression, tensors, elements);
  set_elements(result, elements, mask);
}

}  // namespace samebit::rules
