#include "runtime/session/direct_run.hpp"

#include <cstring>

#include "runtime/primitives/canonical_nan.hpp"
#include "runtime/primitives/evaluate.hpp"

namespace samebit {
namespace {

/// Planning a layer takes about as long as the references do for this many operations.
constexpr int64_t kOperationsPerLayer = 1500;
/// And they copy about this many elements in the time of one.
constexpr int64_t kCopiesPerOperation = 8;

class DirectRun final : public Executable {
 public:
  explicit DirectRun(Job job) : job_(std::move(job)) {}

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::vector<StepTime>* profile) override {
    std::vector<Tensor> values(job_.facts.size());
    for (size_t id = 0; id < values.size(); ++id) {
      if (job_.facts[id].is_constant()) values[id] = job_.facts[id].value;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Fact& fact = job_.facts[job_.inputs[i]];
      values[job_.inputs[i]] = {fact.type, fact.shape, inputs[i]};
    }
    for (size_t i = 0; i < job_.layers.size(); ++i) {
      const double start = profile ? seconds_now() : 0;
      evaluate_layer(job_.layers[i], values);
      if (profile) profile->push_back({job_.layer_indices[i], "reference", seconds_now() - start});
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& value = values[job_.outputs[i]];
      if (value)
        canonicalize_nans({value.type, value.shape, std::memcpy(outputs[i], value.data, value.bytes())});
    }
  }

  size_t arena_bytes() const override { return 0; }
  std::span<const int> layers_on_host() const override { return job_.layer_indices; }

 private:
  Job job_;
};

}  // namespace

bool is_too_small_to_plan(const Job& job) {
  int64_t left = kOperationsPerLayer * (std::ssize(job.layers) + std::ssize(job.outputs));
  for (const ValueId value : job.outputs) left -= job.facts[value].shape.count();
  for (const Layer& layer : job.layers) {
    if (left < 0) break;
    left -= count_flops(layer, job.facts) + job.facts[layer.outputs[0]].shape.count() / kCopiesPerOperation;
  }
  return left >= 0;
}

std::unique_ptr<Executable> run_directly(Job job) { return std::make_unique<DirectRun>(std::move(job)); }

}  // namespace samebit
