#pragma once

#include <span>
#include <string>

#include "runtime/graph/graph.hpp"

namespace samebit::precision {

/// The largest magnitude among the finite elements of a float32 tensor; 0 if it has none, or another type.
float largest_magnitude(const Tensor& tensor);

/// Whether it is a float32 tensor of several elements, with no two of opposite signs. It may be null.
bool has_one_sign(const Tensor& tensor);

/// Below this, fp16 has fewer than its 11 bits.
inline constexpr float kSmallestNormalHalf = 0x1p-14F;

/// Says which of the layer's numbers `precision` would lose, such as `its weight "w" reaches 70000, beyond
/// fp16's 65504`. Empty if all fit. `constants` is by ValueId, with those that are computed at load.
std::string misfit(const Graph& graph, const Layer& layer, Precision precision,
                   std::span<const Tensor> constants);
/// The same for the constants of an expression that is computed in fp16.
std::string misfit_in_expression(const Expression& expression);

/// Makes float16 of each float32 constant that is only ever read rounded.
void narrow_weights(Graph& graph);

}  // namespace samebit::precision
