#pragma once

#include "runtime/graph/graph.hpp"

namespace samebit {

/// Throws the exception that is being handled as a Failure whose message begins with the layer's label.
[[noreturn]] void rethrow_for(const Layer& layer);

}  // namespace samebit
