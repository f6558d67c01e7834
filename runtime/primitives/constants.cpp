#include "runtime/primitives/constants.hpp"

#include <algorithm>

#include "runtime/primitives/evaluate.hpp"

namespace samebit {

std::vector<Tensor> evaluate_constants(const Graph& graph) {
  std::vector<Tensor> constants;
  constants.reserve(graph.values.size());
  for (const Value& value : graph.values) constants.push_back(value.constant);
  for (const Layer& layer : graph.layers) {
    const std::vector<ValueId> reads = layer.reads();
    if (std::all_of(reads.begin(), reads.end(), [&](ValueId value) { return bool(constants[value]); })) {
      evaluate_layer(layer, constants);
    }
  }
  return constants;
}

}  // namespace samebit
