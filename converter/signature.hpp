#pragma once

#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "converter/options/conversion.hpp"

/// The inputs and outputs of the converted model: the ONNX file's, as the options change them.
namespace samebit {

/// Leaves out initializers, and inputs of types that samebit lacks. An extent below 1 becomes kDynamic.
std::vector<GraphInput> declared_inputs(const onnx::Graph& graph);

std::vector<GraphInput> with_input_shapes(std::vector<GraphInput> inputs, const ConvertOptions& options);

/// Fails, naming the node, where the options make an extent dynamic that `graph` has built in.
void check_freed_extents(const Graph& graph, const std::vector<GraphInput>& declared);

/// Makes the input a state, which starts as zeros. Fails unless the output can take its place.
void record_state(const std::string& output, const std::string& input, Graph& graph);

std::vector<std::string> output_names(const onnx::Graph& graph, const ConvertOptions& options);

}  // namespace samebit
