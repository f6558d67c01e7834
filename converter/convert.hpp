#pragma once

#include <string>

#include "converter/options/conversion.hpp"

namespace samebit {

/// Reads, imports and optimises an ONNX file. Throws Failure.
Conversion convert(const std::string& onnx_path, const ConvertOptions& options);
/// The same, for a model that has been read already.
Conversion convert(const onnx::Model& model, const ConvertOptions& options);

}  // namespace samebit
