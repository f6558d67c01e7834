#pragma once

#include "tests/trials/trial.hpp"

/// Layers with random attributes. Each adds to a trial, and returns its result.
namespace samebit::test {

/// A run-time tensor in any layout: dense, channels-last, permuted, a slice of a larger one, or repeated.
ValueId strided_input(Trial& trial, const Shape& shape, DataType type = DataType::kFloat32);
/// Makes the value an output: as it is, transposed, or as a piece of a concat, which it is written into.
void strided_output(Trial& trial, ValueId value);
/// A shape that broadcasts to `shape`.
Shape broadcastable(Random& random, const Shape& shape);

/// The attributes of a sliding window.
struct Sliding {
  Ints kernel, strides, dilations, pads;

  static Sliding random(Random& random, int64_t rank);
  /// Two-dimensional, and padded as networks do.
  static Sliding square(int64_t taps, int64_t stride = 1, int64_t dilation = 1);
};

ValueId conv(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups = 1);
ValueId conv_transpose(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups = 1);
ValueId pool(Trial& trial, ValueId x, const Sliding& window);
/// With a size for every axis. Nearest or linear, and seldom cubic.
ValueId resize(Trial& trial, ValueId x, const Shape& sizes);
ValueId slice(Trial& trial, ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
ValueId concat(Trial& trial, const std::vector<ValueId>& pieces, int64_t axis);
ValueId transpose(Trial& trial, ValueId x, const Ints& order);
/// An Elementwise layer of one operation on two tensors.
ValueId binary(Trial& trial, Opcode opcode, ValueId a, ValueId b);

/// A Loop that takes a matrix to the tanh of its product with a square one, in at most `rounds` rounds and
/// until round `last`. Returns the final matrix, and those of all rounds.
std::vector<ValueId> recurrence(Trial& trial, ValueId matrix, ValueId rounds, int64_t last);

/// Gives the latest layer a ReLU.
ValueId rectified(Trial& trial);

/// Gives the latest layer up to `most` stages: those that the kernels fuse, and some that they cannot.
/// Sums take `addend`, or else new inputs.
ValueId with_epilogue(Trial& trial, ValueId result, int channel_axis, int most = 6, ValueId addend = kAbsent);

// These take tensors of any type and rank, unless they are empty.
ValueId any_slice(Trial& trial, ValueId x);
ValueId any_reshape(Trial& trial, ValueId x);
ValueId any_pad(Trial& trial, ValueId x);
ValueId any_gather(Trial& trial, ValueId x);
ValueId any_reduce(Trial& trial, ValueId x);
ValueId any_softmax(Trial& trial, ValueId x);

}  // namespace samebit::test
