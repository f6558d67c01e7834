#pragma once

#include <string>
#include <vector>

#include "runtime/base/failure.hpp"
#include "samebit/digest.hpp"
#include "samebit/session.hpp"
#include "tools/io/noise.hpp"

namespace samebit::test {

/// A golden file's inputs have fixed shapes, and each is the noise whose seed is its position.
inline std::vector<Tensor> golden_inputs(const Model& model) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : model.inputs())
    inputs.push_back(
        make_noise(input.type, Shape(input.shape.value()), static_cast<uint32_t>(inputs.size())));
  return inputs;
}

/// What digests.txt holds for it.
inline std::string golden_digest(const Model& model, const SessionOptions& options) {
  const std::vector<Tensor> inputs = golden_inputs(model);
  std::vector<TensorView> views(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) views[i] = inputs[i].view();
  Session session = unwrap(Session::create(model, options));
  return digest_of(unwrap(session.run(views)));
}

}  // namespace samebit::test
