#pragma once

#include <string>
#include <vector>

#include "converter/onnx/model.hpp"
#include "converter/options/conversion.hpp"

namespace samebit {

/// Lowers to primitives the part of `model` that the tensors named in `outputs` need, with branches and
/// functions inlined and constants folded. Throws Failure, listing everything unsupported at once.
Conversion import_graph(const onnx::Model& model, const std::vector<GraphInput>& inputs,
                        const std::vector<std::string>& outputs, bool keeps_integers);

}  // namespace samebit
