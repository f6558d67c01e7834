#include <algorithm>
#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/rules.hpp"

namespace samebit::rules {
namespace {

int64_t range_length(DataType type, Word start, Word limit, Word delta) {
  const int64_t zero = order_key(0, type);
  require(order_key(delta, type) != zero, "delta is 0");
  constexpr uint64_t kTooLong = uint64_t{1} << 62;
  if (is_float(type)) {
    const auto wide = [&](Word word) { return from_word<double>(cast(word, type, DataType::kFloat64)); };
    const double length = std::ceil(wide(combine(Opcode::kSubtract, type, limit, start)) / wide(delta));
    require(length < static_cast<double>(kTooLong), "the range has a length of ", length);
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  const bool rising = order_key(delta, type) > zero;
  if (!rising) std::swap(start, limit);
  if (order_key(start, type) >= order_key(limit, type)) return 0;
  const uint64_t distance = static_cast<uint64_t>(limit) - static_cast<uint64_t>(start);
  const uint64_t step = rising ? static_cast<uint64_t>(delta) : 0 - static_cast<uint64_t>(delta);
  const uint64_t length = (distance - 1) / step + 1;
  require(length < kTooLong, "the range has a length of ", length);
  return static_cast<int64_t>(length);
}

bool is_nonzero(const Tensor& x, int64_t index) {
  return cast(load_word(x, index), x.type, DataType::kBool) != 0;
}

}  // namespace

TensorType infer(const op::Range&, const Inputs& in) {
  in.expect(3);
  const DataType type = in.number_type();
  in.require_type(1, type, "the limit");
  in.require_type(2, type, "delta");
  const List start = in.single(0, "the start");
  const List limit = in.single(1, "the limit");
  const List delta = in.single(2, "delta");
  const bool known = start.knows(0) && limit.knows(0) && delta.knows(0);
  return {type, Shape{known ? range_length(type, start[0], limit[0], delta[0]) : kDynamic}};
}

void run(const op::Range&, const Call& call) {
  const Tensor& y = call.outputs[0];
  const Word start = load_word(call.inputs[0], 0);
  const Word delta = load_word(call.inputs[2], 0);
  for (int64_t i = 0; i < y.shape[0]; ++i) {
    const Word distance = combine(Opcode::kMultiply, y.type, cast(i, DataType::kInt64, y.type), delta);
    store_word(y, i, combine(Opcode::kAdd, y.type, start, distance));
  }
}

TensorType infer(const op::NonZero&, const Inputs& in) {
  in.expect(1);
  const Fact& x = in[0];
  int64_t found = kDynamic;
  if (has_elements(x)) {
    found = 0;
    for (int64_t i = 0, count = x.value.count(); i < count; ++i) found += is_nonzero(x.value, i) ? 1 : 0;
  }
  return {DataType::kInt64, Shape{x.ranked ? x.shape.rank() : kDynamic, found}};
}

void run(const op::NonZero&, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  Shape index = Shape::filled(x.shape.rank(), 0);
  for (int64_t i = 0, found = 0, count = x.count(); i < count && found < y.shape[1]; ++i) {
    if (is_nonzero(x, i)) {
      for (int axis = 0; axis < index.rank(); ++axis)
        y.as<int64_t>()[axis * y.shape[1] + found] = index[axis];
      ++found;
    }
    next_index(index, x.shape);
  }
}

}  // namespace samebit::rules
