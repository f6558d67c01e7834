#pragma once

#include "gpu/lower/window.hpp"
#include "runtime/primitives/precision.hpp"

namespace samebit::gpu {

/// The arguments of shaders/product.comp, which says what the views' last three axes are.
struct Product {
  Target target;
  View input, weights;
  Axis y, x;
  Terms terms = Terms::kFloats;
  ConvBlocks blocks{1, 1};  ///< For Terms::kHalfSums.
};

void add_product(Lowering& lowering, const char* name, const Product& product);

Terms terms_of(const Layer& layer);
/// Whether each multiply-add takes dozens of instructions, so that a large tile would only lengthen the
/// shader.
bool is_emulated(Terms terms, const Arithmetic& arithmetic);
inline int64_t operations_per_term(Terms terms, const Arithmetic& arithmetic) {
  return is_emulated(terms, arithmetic) ? 32 : 1;
}
/// Whether a dot product over so many taps and channels ends within kMostRounds.
bool fits_shader_loop(const Lowering& lowering, int64_t taps, int64_t depth);
/// As Lowering::result.
Target product_result(Lowering& lowering, Terms terms, const Order& order, Epilogue head);
/// Adds the layer's third input along axis 1 of its result, or else +0. Either way no result is -0.
Epilogue bias_of(Lowering& lowering);

/// Returns an empty view where the weights are not constant, or they or the tiles are too many.
View lower_winograd(Lowering& lowering, const Axis& y, const Axis& x);

}  // namespace samebit::gpu
