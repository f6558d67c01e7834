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
  ConvBlocks blocks{1, 1};  ///< For Terms::kHalfSums and Terms::kBytes.
};

void add_product(Lowering& lowering, const char* name, const Product& product);

/// Of the layer that is being lowered.
Terms terms_of(const Lowering& lowering);
/// The length of the blocks, for the terms that have them.
int block_of(const Layer& layer);
/// Whether a dot product over so many taps and channels ends within kMostRounds. In int8 the shaders
/// also need constant weights, a scale, and a window that one block can hold.
bool fits_shader_loop(const Lowering& lowering, int64_t taps, int64_t depth);
/// As Lowering::result.
Target product_result(Lowering& lowering, Terms terms, const Order& order, Epilogue head);
/// The layer's first input in quads along `axis`, and minus its zero points unless the terms are packed.
View factors_of(Lowering& lowering, int axis);
/// The layer's second input, as the product's kernel reads it. `arrange` ends in the axes depth and column.
View weights_of(Lowering& lowering, int64_t variant, const Arrange& arrange);
View packed_byte_weights(Lowering& lowering, int64_t variant, const Arrange& arrange);

/// Adds the layer's bias, or else +0, after the scale of int8. Either way no result is -0.
Epilogue bias_of(Lowering& lowering);

/// Returns an empty view where the weights are not constant, or they or the tiles are too many.
View lower_winograd(Lowering& lowering, const Axis& y, const Axis& x);

}  // namespace samebit::gpu
