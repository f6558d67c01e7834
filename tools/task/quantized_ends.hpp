#pragma once

#include <optional>

#include "converter/onnx/model.hpp"

/// What the integers mean that a quantized model takes and gives.
namespace samebit::tasks {

/// A number is (element - zero_point) * scale.
struct Quantization {
  float scale = 1;
  float zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// That of the operator which reads the input, or which made the output, past those that only move elements.
/// Nothing unless it is one for the whole tensor.
std::optional<Quantization> quantization_of_input(const onnx::Graph& graph, const std::string& name);
std::optional<Quantization> quantization_of_output(const onnx::Graph& graph, const std::string& name);

/// The value of an initializer or of a Constant node, if it is one number.
std::optional<float> scalar_named(const onnx::Graph& graph, const std::string& name);

}  // namespace samebit::tasks
