#pragma once

#include "tests/trials/trial.hpp"

/// A device that flushes float32 subnormals is exact while none arises. These hold it to that.
namespace samebit::test {

/// With zeros for the subnormals among its inputs and constants.
Trial without_subnormals(Trial trial);

/// Whether the references meet one anywhere, even inside a layer.
bool makes_subnormals(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace samebit::test
