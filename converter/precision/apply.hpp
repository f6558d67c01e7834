#pragma once

#include "converter/onnx/model.hpp"
#include "converter/options/conversion.hpp"
#include "converter/passes/passes.hpp"

namespace samebit {

/// Takes an imported graph through the passes, if `options` asks for them, and gives each layer the precision
/// of its nodes. Nodes of different precisions never become one layer, unless the plan has int8: a
/// calibration is of the layers that the passes make of the fp32 model, so those take their precisions
/// afterwards.
void optimize_with_precisions(const onnx::Model& model, const ConvertOptions& options,
                              passes::Constraints constraints, Conversion& conversion);

}  // namespace samebit
