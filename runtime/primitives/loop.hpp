#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/primitives/inputs.hpp"

/// The Loop primitive. It has its own rules, since it alone has a body, and outputs of different types.
namespace samebit {

/// Where a Loop's tensors are in its lists. runtime/schema/primitives.fbs describes them.
struct LoopLayout {
  static constexpr size_t kRounds = 0, kCondition = 1, kFirstCarried = 2;  ///< Among the layer's inputs.
  size_t carried, appended, captured;

  /// Fails unless the layer's lists and its body's fit each other.
  explicit LoopLayout(const Layer& layer);
};

std::vector<Fact> infer_loop(const Layer& layer, const Inputs& in);

/// Runs the body once. Its outputs stay valid until the end of the next round, which may read them.
using BodyRunner = std::function<std::span<const Tensor>(std::span<const Tensor> inputs)>;

/// Returns new tensors. Inference has accepted the layer.
std::vector<Tensor> run_loop(const Layer& layer, std::span<const Tensor> inputs, const BodyRunner& run_body);

}  // namespace samebit
