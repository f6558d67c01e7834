#pragma once

#include <string>

#include "converter/onnx/model.hpp"
#include "runtime/graph/graph.hpp"

/// What a .sbit file keeps of the ONNX model beside its layers: the metadata, and the names of dynamic
/// extents.
namespace samebit::onnx {

/// For `Graph::onnx_header`. It lists those of the model's inputs and outputs that the graph has. Where
/// `has_own_shapes`, the graph's inputs are not as the model states them, so no stated number holds.
std::string write_header(const Model& model, const samebit::Graph& graph, bool has_own_shapes);

/// A model with no nodes. It is empty for a file that has no header.
Model read_header(const samebit::Graph& graph);

}  // namespace samebit::onnx
