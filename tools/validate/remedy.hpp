#pragma once

#include <functional>

#include "tools/validate/examination.hpp"
#include "tools/validate/request.hpp"

/// Finds the layers that a reduced-precision model needs in fp32. Nothing is advised that has not been run.
namespace samebit::validation {

/// The same options with every layer in fp32.
ConvertOptions widened(ConvertOptions options);

/// Validates the ONNX model as before, but converted with these options.
using Trial = std::function<Findings(const ConvertOptions& options)>;

/// For a reduced-precision model that overflows or breaks a limit by rounding. `conversion` gives the
/// subject's inputs and outputs.
Remedy find_remedy(const Request& request, const Subject& subject, const ConvertOptions& conversion,
                   const Findings& findings, const std::shared_ptr<const ResultJudge>& judge,
                   const Trial& trial);

}  // namespace samebit::validation
