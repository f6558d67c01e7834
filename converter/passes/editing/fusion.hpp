#pragma once

#include <optional>

#include "converter/passes/editing/editor.hpp"

namespace samebit::passes {

/// Whether the runtime applies this layer's expression as it writes the result, with no pass of its own
/// over memory: a Conv, ConvTranspose, MatMul or Resize whose result is float32.
bool has_epilogue(const Editor& editor, const Layer& layer);

/// The producer of `value`, if the Elementwise layer `reader` could become part of it at no cost. Else null.
const Layer* fusable_producer(const Editor& editor, ValueId value, const Layer& reader);

/// One layer that does the work of both, or nothing if that is beyond an expression's limits.
std::optional<Layer> fused(const Editor& editor, const Layer& producer, const Layer& reader);

}  // namespace samebit::passes
