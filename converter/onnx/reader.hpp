#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "converter/onnx/model.hpp"

/// Reads ONNX's protobuf files. Nothing in them is trusted; a damaged one throws Failure.
namespace samebit::onnx {

/// Maps and parses a model. External data must lie in the model's folder, or below it.
Model read_model(const std::string& path);

/// Parses a model in memory, which can have no external data. Tensors point into `bytes` where alignment
/// allows, and share `owner`; with no owner they are copied. Messages call it `label`.
Model parse_model(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr,
                  const std::string& label = "the buffer");

/// Parses a `.pb` tensor file, with `owner` as above. Fails on a type that samebit does not have.
NamedTensor parse_tensor(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr);

}  // namespace samebit::onnx
