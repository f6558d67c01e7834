#pragma once

#include "tests/trials/layers.hpp"

/// Random int8 layers, and the layers that make and read their bytes.
namespace samebit::test {

DataType any_byte_type(Random& random);
/// Half of the time, only the ends of the type's range: the numbers that saturate 16-bit sums.
Tensor any_bytes(Random& random, const Shape& shape, DataType type);

/// A Conv, ConvTranspose or MatMul of bytes, with or without each of its optional inputs.
ValueId int8_product(Trial& trial, const Primitive& primitive, ValueId x, const Shape& weights);
ValueId int8_conv(Trial& trial, ValueId x, int64_t channels, const Sliding& window, int64_t groups = 1);
ValueId int8_conv_transpose(Trial& trial, ValueId x, int64_t channels, const Sliding& window,
                            int64_t groups = 1);

/// Ends the latest layer's expression by rounding to bytes, in one of the forms that the converter writes.
ValueId quantized(Trial& trial, int channel_axis, DataType type);
/// Subtracts a zero point from a term of bytes, and scales it. Returns the new term.
int dequantized(Random& random, Formula& formula, int bytes);
/// A layer that makes each byte another.
ValueId byte_function(Trial& trial, ValueId x);

}  // namespace samebit::test
