#pragma once

#include <functional>
#include "converter/options/conversion.hpp"

/// Turns the layers of a float model into int8, by a calibration. docs/reference/int8.md describes the
/// result.
namespace samebit::precision {

/// The type of the origin that marks where samebit quantizes a tensor. Its node is that tensor's name.
inline constexpr const char* kQuantizeOrigin = "Quantize";

/// How far a weight's byte may lie from its exact value, when it makes up for the rounding of others.
inline constexpr int kMostWeightSteps = 4;

/// The float32 products of a graph that can be int8, since their weights are finite constants.
std::vector<Int8Candidate> int8_candidates(const Graph& graph);

/// How many taps of a product lie side by side in its input, so that kernels take their terms as one run.
int64_t adjacent_taps(const Layer& layer, const Shape& weights);
/// Whether integer instructions make the layer faster, which takes several channels in each dot product.
bool gains_from_int8(const Graph& graph, const Layer& layer);

/// For `LayerCalibration::source`.
uint64_t hash_of_weights(const Tensor& weights);

/// Each layer's input gets a quantizer, which moves up into the layers that write it where it can. Fails if a
/// calibration was made for other weights.
Graph with_int8(Graph graph, std::span<const Int8Candidate> layers, const Calibration& calibration);

/// The type of the origin of a layer that widens such weights as `with_half_weights` stores.
inline constexpr const char* kWidenOrigin = "Widen";
/// Beside int8, the weights of these fp32 layers could be a third of the file. This stores them as float16
/// where they fit and are many. They are widened at load, and their layers stay fp32.
Graph with_half_weights(Graph graph, const std::function<bool(const Layer&)>& may_round);

/// Whether the layer ends in one of the quantizers of `with_int8`.
bool quantizes_by_calibration(const Layer& layer);

/// The same graph with each quantizer in a layer of its own, so that the tensor which it reads has its name
/// again. This changes no bit.
Graph with_quantizers_apart(Graph graph);

}  // namespace samebit::precision
