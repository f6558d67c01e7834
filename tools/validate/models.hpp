#pragma once

#include "converter/convert.hpp"
#include "samebit/model.hpp"
#include "tools/validate/request.hpp"

/// The model that is validated, and the fresh conversion that a deployed file is held against.
namespace samebit::validation {

/// The request's file, or else the conversion that it asks for.
Model model_to_validate(const Request& request, const onnx::Model& onnx, std::vector<std::string>& warnings);

/// Converts to the inputs and outputs that the deployed file has.
ConvertOptions options_like(const Graph& deployed);
/// Fails if the file cannot have come from this ONNX model.
Graph convert_alike(const onnx::Model& onnx, const Graph& deployed, const Request& request);

}  // namespace samebit::validation
