#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/graph/graph.hpp"
#include "runtime/primitives/loop.hpp"
#include "runtime/primitives/precision.hpp"

/// The scalar references, which define every output bit. Callers hold the default floating-point mode.
namespace samebit {

/// Runs a layer, its expression included, into new tensors. `values` is indexed by ValueId, and a dead
/// value is a null tensor, going in and coming out. Fails with the layer's label in the message. A Loop's
/// body runs on the references too, unless `run_body` is given.
void evaluate_layer(const Layer& layer, std::span<Tensor> values, const BodyRunner* run_body = nullptr);

/// By ValueId: the constants and inputs in their places.
std::vector<Tensor> initial_values(const Graph& graph, std::span<const Tensor> inputs = {});

/// By ValueId: the graph's constants, and what layers make of them alone, such as dequantised weights.
/// Given `wanted`, which is by ValueId too, it skips the layers whose first output is not wanted.
std::vector<Tensor> evaluate_constants(const Graph& graph, const std::vector<bool>& wanted = {});

/// Runs a graph layer by layer, and returns its outputs with NaNs as they arose. Frees each inner tensor
/// after its last use.
std::vector<Tensor> evaluate_graph(const Graph& graph, std::span<const Tensor> inputs);

// The rest never allocates, so that a planned run can use a reference where it has no kernel. Outputs have
// the shapes that inference gave, hold anything on entry, and overlap no input. Absent inputs are null.
// For a reduced-precision layer, the caller rounds the reads and the outputs, and passes on what
// precision.hpp says.

/// The working memory that `run_primitive` needs. Reads only types and shapes.
size_t scratch_bytes(const Primitive& primitive, std::span<const Tensor> inputs,
                     std::span<const Tensor> outputs, Summation summation = {});

/// It is not for a Loop or a NonMaxSuppression, whose shapes are not known beforehand.
/// `scratch` is aligned to kAlignment. Fails on an index from data that is out of range.
void run_primitive(const Primitive& primitive, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, std::byte* scratch, Summation summation = {});

/// `inputs` are the primitive's result, then the operands.
void run_expression(const Expression& expression, std::span<const Tensor> inputs, const Tensor& output,
                    ExpressionMath kind = ExpressionMath::kFloat32);

}  // namespace samebit
