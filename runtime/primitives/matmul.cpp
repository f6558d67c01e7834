#include <cmath>

#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/rules.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

Shape batch_of(const Shape& shape) { return shape.part(0, shape.rank() - 2); }

/// Gives the number of each matrix of `shape` that the batch reads, in turn.
Cursor matrices(const Shape& shape, const Shape& batch) {
  return {batch, broadcast_strides(batch_of(shape), batch.rank())};
}

template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fma(a, b, c);
  } else {
    return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
  }
}

template <class T>
void multiply(const Tensor& a, const Tensor& b, const Tensor& y) {
  const Shape batch = batch_of(y.shape);
  const int64_t rows = y.shape[batch.rank()];
  const int64_t columns = y.shape[batch.rank() + 1];
  const int64_t depth = a.shape[a.shape.rank() - 1];
  Cursor a_matrices = matrices(a.shape, batch);
  Cursor b_matrices = matrices(b.shape, batch);
  for (int64_t out = 0, count = y.count(); out < count;) {
    const int64_t a_first = a_matrices.next() * rows * depth;
    const int64_t b_first = b_matrices.next() * depth * columns;
    // The chains of one row run side by side, so that b is read in order.
    for (int64_t row = 0; row < rows; ++row, out += columns) {
      for (int64_t j = 0; j < columns; ++j) store(y, out + j, T{0});
      for (int64_t k = 0; k < depth; ++k) {
        const T left = load<T>(a, a_first + row * depth + k);
        for (int64_t j = 0; j < columns; ++j) {
          store(y, out + j, multiply_add(left, load<T>(b, b_first + k * columns + j), load<T>(y, out + j)));
        }
      }
      for (int64_t j = 0; j < columns; ++j) store(y, out + j, load<T>(y, out + j) + T{0});
    }
  }
}

}  // namespace

Outline infer(const op::MatMul&, const Inputs& in) {
  in.expect(2);
  const DataType type = in.number_type();
  in.require_type(1, type, "the second matrix");
  if (!in[0].ranked || !in[1].ranked) return {type};
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  require(a.rank() >= 2 && b.rank() >= 2 && compatible(a[a.rank() - 1], b[b.rank() - 2]),
          "cannot multiply matrices of shapes ", a, " and ", b);
  return {type, join(broadcast(batch_of(a), batch_of(b)), {a[a.rank() - 2], b[b.rank() - 1]})};
}

void run(const op::MatMul&, const Call& call) {
  const Tensor& y = call.outputs[0];
  with_number_type(y.type, [&]<class T>(T) { multiply<T>(call.inputs[0], call.inputs[1], y); });
}

}  // namespace samebit::rules
