#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/primitives/infer.hpp"

/// What reports say about layers. `facts` is indexed by ValueId, and an unknown amount is kDynamic.
namespace samebit {

/// The ONNX node that names the layer.
std::string layer_name(const Layer& layer);
/// The types of the ONNX nodes that it does the work of, such as "Conv+BatchNormalization+Relu".
std::string layer_operators(const Layer& layer);
/// That of a reduced-precision layer. Else "fp32", "fp16" or "fp64" by its output's type, or that type's own
/// name.
std::string layer_precision(const Layer& layer, std::span<const Fact> facts);

/// Such as "[1, 3, ?, ?]".
std::string shape_text(const Fact& fact);

int64_t add_amounts(int64_t a, int64_t b);
/// The size of the values, each counted once.
int64_t count_bytes(const std::vector<ValueId>& values, std::span<const Fact> facts);

}  // namespace samebit
