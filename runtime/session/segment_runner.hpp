#pragma once

#include <array>
#include <list>
#include <vector>

#include "runtime/cpu/executor.hpp"
#include "runtime/session/model_state.hpp"

namespace samebit {

/// What a session's segments share.
struct Machine {
  const LoadedModel& model;
  std::unique_ptr<Backend> backend;
  std::vector<StepTime>* profile = nullptr;
  std::vector<uintptr_t> callers_inputs;  ///< The addresses of the present run's, in rising order.
  bool keeps_state = false;               ///< Whether a back end may.
};

/// Runs one planned segment, and keeps its recent plans and the memory of its outputs.
class SegmentRunner {
 public:
  explicit SegmentRunner(const Segment& segment);

  /// `values` is indexed by ValueId; a dead one is null. The outputs are also left in `outputs()`, and
  /// never overwrite the caller's inputs.
  void run(Machine& machine, std::span<Tensor> values);

  /// Drops the plans, and the outputs that are not among the caller's inputs.
  void release_memory(const Machine& machine);

  const std::vector<Tensor>& outputs() const { return outputs_; }
  std::shared_ptr<const void> hold_output(size_t index) const { return buffers_[index][0].memory(); }
  size_t arena_bytes() const { return plans_.empty() ? 0 : plans_.front().executable->arena_bytes(); }
  bool has_state_on_device() const { return !plans_.empty() && plans_.front().executable->keeps_state(); }
  std::span<const int> layers_on_host() const {
    return plans_.empty() ? std::span<const int>() : plans_.front().executable->layers_on_host();
  }

 private:
  struct Planned {
    std::vector<Tensor> inputs;   ///< Those that decide shapes own a copy of their elements.
    std::vector<Tensor> outputs;  ///< Types and shapes; null if dead.
    std::unique_ptr<Executable> executable;
    std::vector<Job::State> states;
    bool is_direct = false;  ///< It gets a real plan only if its shapes come again.
  };

  bool fits(const Planned& planned, std::span<const Tensor> values) const;
  Planned plan(const Machine& machine, std::span<const Tensor> values, bool may_be_direct) const;
  std::vector<Job::State> steady_states(const Graph& graph, const Planned& planned) const;
  void* output_memory(const Machine& machine, size_t index);

  const Segment& segment_;
  std::list<Planned> plans_;  ///< The latest first.
  /// The one in use first. The other serves while the caller holds that, or passes it back as an input.
  std::vector<std::array<cpu::Buffer, 2>> buffers_;
  std::vector<Tensor> outputs_;
  std::vector<void*> input_addresses_;
  std::vector<void*> output_addresses_;
};

}  // namespace samebit
