#pragma once

#include "converter/passes/editing/expression_graph.hpp"
#include "runtime/primitives/int8.hpp"

/// The layers that QuantizeLinear and DequantizeLinear become, as passes find them again.
namespace samebit::passes {

/// Bytes that stand for (byte - zero) * scale.
struct ByteScale {
  DataType type = DataType::kUint8;
  float scale = 1;
  int zero = 0;

  bool operator==(const ByteScale&) const = default;
};

/// A layer that only dequantizes its input.
struct Dequantizer {
  ValueId bytes;
  Tensor scale, zero;  ///< They broadcast against the bytes. The zero points have their type.

  /// Nothing unless it has one zero point and one positive scale.
  std::optional<ByteScale> for_whole_tensor() const;
};

/// `layer` may be null.
std::optional<Dequantizer> as_dequantizer(const Editor& editor, const Layer* layer);

/// The end of an expression that quantizes one of its terms with one scale.
struct Quantizer {
  int term;
  ByteScale to;
};

std::optional<Quantizer> final_quantizer(const ExpressionGraph& terms);

/// The term that rounds a float32 term to bytes, in the form that the kernels apply in registers.
int round_to_bytes(ExpressionGraph& terms, int term, DataType type);

/// Whether the layer's expression is on float32, but for reading bytes and for ending in them.
bool has_vector_expression(const Layer& layer);

/// Whether the layer only moves or selects the elements of its first input, so that it can do the same to
/// their bytes.
bool commutes_with_quantization(const Layer& layer);

}  // namespace samebit::passes
