#pragma once

#include <span>
#include <string>
#include <vector>

#include "converter/options/plan.hpp"

/// Follows numbers that fp16 cannot hold from layer to layer: a huge constant, such as an attention mask, and
/// a square or an epsilon on its way to a root, a logarithm or a divisor.
namespace samebit::precision {

struct Floor {
  Precision precision = Precision::kFp16Math;  ///< The lowest that the layer may have.
  std::string cause;
  bool is_for_constant = false;  ///< Whether a huge constant or an epsilon is the cause.
};

/// One for each layer. `constants` is by ValueId, with those that are computed at load.
std::vector<Floor> floors_for_extremes(const Graph& graph, std::span<const Tensor> constants,
                                       ConverterVersion converter);

/// Whether its expression adds or scales on the way to a result that may be much smaller.
bool may_overflow_between_steps(const Layer& layer);

}  // namespace samebit::precision
