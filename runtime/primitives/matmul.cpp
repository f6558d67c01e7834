#include "runtime/primitives/arithmetic.hpp"
#include "runtime/primitives/chains.hpp"
#include "runtime/primitives/strided.hpp"

namespace samebit::rules {
namespace {

Shape batch_of(const Shape& shape) { return shape.part(0, shape.rank() - 2); }

/// Gives the number of each matrix of `shape` that the batch reads, in turn.
Cursor matrices(const Shape& shape, const Shape& batch) {
  return {batch, broadcast_strides(batch_of(shape), batch.rank())};
}

/// Calls `multiply_row` for each row of the product, with its offsets in a, b and y.
template <class Body>
void for_each_row(const Call& call, Body multiply_row) {
  const Shape& a = call.inputs[0].shape;
  const Shape& y = call.outputs[0].shape;
  const Shape batch = batch_of(y);
  const int64_t rows = y[batch.rank()];
  const int64_t columns = y[batch.rank() + 1];
  const int64_t depth = a[a.rank() - 1];
  Cursor a_matrices = matrices(a, batch);
  Cursor b_matrices = matrices(call.inputs[1].shape, batch);
  for (int64_t out = 0, count = y.count(); out < count;) {
    const int64_t a_first = a_matrices.next() * rows * depth;
    const int64_t b_first = b_matrices.next() * depth * columns;
    for (int64_t row = 0; row < rows; ++row, out += columns)
      multiply_row(a_first + row * depth, b_first, out, depth, columns);
  }
}

/// The chains of one row run side by side, so that b is read in order.
template <class T, class Row>
void multiply_floats(const Call& call) {
  for_each_row(call, [&](int64_t a_first, int64_t b_first, int64_t out, int64_t depth, int64_t columns) {
    const T* a = call.inputs[0].as<T>() + a_first;
    const T* b = call.inputs[1].as<T>() + b_first;
    const Row chains(call.outputs[0].as<T>() + out, columns, call);
    for (int64_t k = 0; k < depth; ++k) {
      if (call.summation.block > 0 && k % call.summation.block == 0) chains.end_block();
      for (int64_t j = 0; j < columns; ++j) chains.add(j, a[k], b[k * columns + j]);
    }
    chains.end_block();
    for (int64_t j = 0; j < columns; ++j) chains.add_bias(j, 0);
  });
}

/// In unsigned numbers, whose overflow wraps.
void multiply_integers(const Call& call) {
  for_each_row(call, [&](int64_t a_first, int64_t b_first, int64_t out, int64_t depth, int64_t columns) {
    for (int64_t j = 0; j < columns; ++j) {
      uint64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += static_cast<uint64_t>(load_word(call.inputs[0], a_first + k)) *
               static_cast<uint64_t>(load_word(call.inputs[1], b_first + k * columns + j));
      }
      store_word(call.outputs[0], out + j, static_cast<Word>(sum));
    }
  });
}

}  // namespace

TensorType infer(const op::MatMul&, const Inputs& in) {
  in.expect(2);
  const DataType type = in.number_type();
  in.require_type(1, type, "the second matrix");
  for (const size_t i : {0, 1})
    require(!in[i].ranked || in[i].shape.rank() >= 2, "cannot multiply a tensor of shape ", in[i].shape,
            " as a matrix");
  if (!in[0].ranked || !in[1].ranked) return {type};
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  require(compatible(a[a.rank() - 1], b[b.rank() - 2]), "cannot multiply matrices of shapes ", a, " and ", b);
  return {type, join(broadcast(batch_of(a), batch_of(b)), {a[a.rank() - 2], b[b.rank() - 1]})};
}

int64_t scratch(const op::MatMul&, const Call& call) { return HalfChains::scratch(call); }

void run(const op::MatMul&, const Call& call) {
  const DataType type = call.outputs[0].type;
  if (!is_float(type)) return multiply_integers(call);
  if (HalfChains::applies(call)) return multiply_floats<float, HalfChains>(call);
  with_float_type(type, [&]<class T>(T) { multiply_floats<T, Chains<T>>(call); });
}

}  // namespace samebit::rules
