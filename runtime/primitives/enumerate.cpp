#include <algorithm>
#include <array>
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

/// Counts the elements that are not zero, and writes the places of the first `room` of them.
int64_t find_nonzero(const Tensor& x, int64_t* places, int64_t room) {
  const Word mask = is_float(x.type) ? static_cast<Word>(~uint64_t{0} >> (65 - 8 * size_of(x.type))) : -1;
  constexpr int64_t kRun = 256;
  std::array<Word, kRun> words{};
  int64_t found = 0;
  for (int64_t first = 0, total = x.count(); first < total; first += kRun) {
    const auto count = static_cast<int>(std::min(kRun, total - first));
    load_words(x, first, 1, count, words.data());
    for (int i = 0; i < count; ++i) {
      if (found < room) places[found] = first + i;
      found += (words[i] & mask) != 0 ? 1 : 0;
    }
  }
  return found;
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
  const int64_t found = has_elements(x) ? find_nonzero(x.value, nullptr, 0) : kDynamic;
  return {DataType::kInt64, Shape{x.ranked ? x.shape.rank() : kDynamic, found}};
}

void run(const op::NonZero&, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const int last = x.shape.rank() - 1;
  const int64_t count = y.shape[1];
  int64_t* columns = y.as<int64_t>() + last * count;
  find_nonzero(x, columns, count);

  const Shape rows = x.shape.part(0, last);
  Shape row = Shape::filled(last, 0);
  for (int64_t i = 0, row_start = 0; i < count; ++i) {
    for (; columns[i] >= row_start + x.shape[last]; row_start += x.shape[last]) next_index(row, rows);
    columns[i] -= row_start;
    for (int axis = 0; axis < last; ++axis) y.as<int64_t>()[axis * count + i] = row[axis];
  }
}

}  // namespace samebit::rules
