#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/base/tensor.hpp"
#include "samebit/session.hpp"

namespace samebit::validation {

struct DeviceCheck {
  bool has_same_bits = true;
  std::vector<std::string>
      remarks;  ///< Where the bits part, and where subnormals arise that the GPU flushes.
};

/// Holds what a GPU's session gave for `inputs` to what the CPU gives.
DeviceCheck compare_with_cpu(const Model& model, const Session& session, const std::vector<Tensor>& inputs,
                             std::span<const Tensor> outputs);

}  // namespace samebit::validation
