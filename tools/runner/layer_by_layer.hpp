#pragma once

#include <span>
#include <vector>

#include "runtime/primitives/evaluate.hpp"
#include "samebit/session.hpp"

/// Runs a graph one layer at a time on the session's own kernels, to look at the tensors between layers.
/// `values` is indexed by ValueId, and a dead value is a null tensor.
namespace samebit {

/// Sets the values of the layer's outputs.
void run_layer(const Graph& graph, const Layer& layer, std::span<Tensor> values,
               const SessionOptions& options);

/// 0 unless it is a float32 tensor.
int64_t count_subnormals(const Tensor& tensor);
/// For each layer, how many of its float32 results are subnormal.
std::vector<int64_t> count_subnormals(const Graph& graph, std::span<const Tensor> inputs,
                                      const SessionOptions& options);

}  // namespace samebit
