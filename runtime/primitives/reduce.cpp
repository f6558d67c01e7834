#include <algorithm>
#include <array>

#include "kernels/math.hpp"
#include "kernels/simd/scalar.hpp"
#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/double_math.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

using op::ReduceKind;

/// The shape of every long sum, whatever the vector width. Both define output bits.
constexpr int kSumLanes = 16;
constexpr int64_t kSumBlock = 1024;

/// Sums the next `count` elements that the cursor points to. Splitting from the top, into the largest
/// blocks first, gives the same tree as summing the sums of blocks, and needs no memory for them.
template <class T>
T tree_sum(const T* x, Cursor& cursor, int64_t count) {
  if (count == 0) return 0;
  int64_t block = 1;
  while (count > block * kSumBlock) block *= kSumBlock;
  std::array<T, kSumLanes> lanes;
  lanes.fill(-T{0});
  for (int64_t i = 0; i * block < count; ++i) {
    lanes[i % kSumLanes] +=
        block == 1 ? x[cursor.next()] : tree_sum(x, cursor, std::min(block, count - i * block));
  }
  for (int half = kSumLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0];
}

template <class T>
T reduce_one(ReduceKind kind, const Tensor& x, int64_t first, Cursor& cursor, int64_t count) {
  const bool sums = kind == ReduceKind::Sum || kind == ReduceKind::Mean;
  if constexpr (std::is_floating_point_v<T>) {
    if (sums) {
      const T sum = tree_sum(x.as<T>() + first, cursor, count);
      return kind == ReduceKind::Mean ? sum / static_cast<T>(count) : sum;
    }
  }
  const Opcode opcode = sums                          ? Opcode::kAdd
                        : kind == ReduceKind::Product ? Opcode::kMultiply
                        : kind == ReduceKind::Max     ? Opcode::kMax
                                                      : Opcode::kMin;
  // Narrow integers are summed in 64 bits, so that their mean is right.
  const DataType type = sums && x.type != DataType::kUint64 ? DataType::kInt64 : x.type;
  T result = from_word<T>(starting_value(opcode, type));
  for (int64_t i = 0; i < count; ++i)
    result = combine(opcode, type, result, load<T>(x, first + cursor.next()));
  return kind == ReduceKind::Mean ? combine(Opcode::kDivide, type, result, static_cast<T>(count)) : result;
}

Shape reduced_axes(const op::Reduce& reduce, int rank) {
  return reduce.axes.empty() ? first_axes(rank) : resolve_axes(reduce.axes, rank);
}

float exp_of(float x) { return math::softmax_exp<kernels::Scalar>(x); }
double exp_of(double x) { return double_math::exp(x); }
float log_of(float sum, float rest) { return math::softmax_log<kernels::Scalar>(sum, rest); }
double log_of(double sum, double rest) { return sum < 2 ? double_math::log1p(rest) : double_math::log(sum); }

template <class T>
void softmax_lines(const Tensor& input, const Lines& lines, bool log, const Tensor& output) {
  Cursor along({lines.length}, {lines.stride});
  const int64_t end = lines.length * lines.stride;
  for (int64_t line = 0; line < lines.count(); ++line) {
    const T* x = input.as<T>() + lines.start(line);
    T* y = output.as<T>() + lines.start(line);
    const T largest = reduce_one<T>(ReduceKind::Max, input, lines.start(line), along, lines.length);
    for (int64_t i = 0; i < end; i += lines.stride) y[i] = exp_of(x[i] - largest);
    const T sum = tree_sum(y, along, lines.length);
    for (int64_t i = 0; log && i < end; i += lines.stride) y[i] = y[i] == 1 ? 0 : y[i];
    const T term = log ? log_of(sum, tree_sum(y, along, lines.length)) : 1 / sum;
    for (int64_t i = 0; i < end; i += lines.stride) y[i] = log ? (x[i] - largest) - term : y[i] * term;
  }
}

}  // namespace

TensorType infer(const op::Reduce& reduce, const Inputs& in) {
  in.expect(1);
  require_enum(reduce.kind, "the kind of reduction");
  const bool compares = reduce.kind == ReduceKind::Max || reduce.kind == ReduceKind::Min;
  const DataType type = compares ? in.ordered_type() : in.number_type();
  if (reduce.axes.empty() && !reduce.keep_axes) return {type, Shape()};
  if (!in[0].ranked) return {type};
  const Shape& x = in[0].shape;
  const Shape axes = reduced_axes(reduce, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) {
      shape.push_back(x[axis]);
    } else if (reduce.keep_axes) {
      shape.push_back(1);
    }
  }
  return {type, shape};
}

void run(const op::Reduce& reduce, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const Shape axes = reduced_axes(reduce, x.shape.rank());
  Shape kept = x.shape;
  Shape reduced = x.shape;
  for (int axis = 0; axis < x.shape.rank(); ++axis) (contains(axes, axis) ? kept : reduced)[axis] = 1;
  Cursor starts(kept, x.shape.strides());
  Cursor elements(reduced, x.shape.strides());
  const int64_t count = reduced.count();
  with_number_type(x.type, [&]<class T>(T) {
    for (int64_t o = 0, outputs = y.count(); o < outputs; ++o) {
      store(y, o, reduce_one<T>(reduce.kind, x, count > 0 ? starts.next() : 0, elements, count));
    }
  });
}

TensorType infer(const op::Softmax& softmax, const Inputs& in) {
  in.expect(1);
  if (in[0].ranked) resolve_axis(softmax.axis, in[0].shape.rank());
  return {in.float_type(), in.shape(0)};
}

void run(const op::Softmax& softmax, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Lines lines(x.shape, resolve_axis(softmax.axis, x.shape.rank()));
  with_float_type(x.type, [&]<class T>(T) { softmax_lines<T>(x, lines, softmax.log, call.outputs[0]); });
}

TensorType infer(const op::CumSum&, const Inputs& in) {
  in.expect(2);
  in.require_index_type(1, "the axis");
  const List axis = in.single(1, "the axis");
  if (in[0].ranked && axis.knows(0)) resolve_axis(axis[0], in[0].shape.rank());
  return {in.number_type(), in.shape(0)};
}

void run(const op::CumSum& cum_sum, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Lines lines(x.shape, resolve_axis(load_word(call.inputs[1], 0), x.shape.rank()));
  with_number_type(x.type, [&]<class T>(T) {
    // Neighbouring lines go side by side, so that memory is read in order.
    const Tensor& y = call.outputs[0];
    const int64_t step = cum_sum.reverse ? -lines.stride : lines.stride, lag = cum_sum.exclusive ? step : 0;
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      const int64_t first = (outer * lines.length + (cum_sum.reverse ? lines.length - 1 : 0)) * lines.stride;
      for (int64_t at = first; at < first + lines.stride; ++at)
        store(y, at, cum_sum.exclusive ? T{0} : combine(Opcode::kAdd, x.type, T{0}, load<T>(x, at)));
      for (int64_t i = 1, row = first + step; i < lines.length; ++i, row += step) {
        if (x.type == DataType::kFloat32 && lines.stride > 1) {
          add_floats(y.as<float>() + row, y.as<float>() + row - step, x.as<float>() + row - lag,
                     lines.stride);
          continue;
        }
        for (int64_t at = row; at < row + lines.stride; ++at)
          store(y, at, combine(Opcode::kAdd, x.type, load<T>(y, at - step), load<T>(x, at - lag)));
      }
    }
  });
}

}  // namespace samebit::rules
