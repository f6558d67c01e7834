#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/session/segment_runner.hpp"

namespace samebit {

/// Runs a model's graph, or the body of one of its loops, segment by segment.
class GraphRunner {
 public:
  /// The `options` have their defaults resolved. A loop's body runs on the CPU, whatever they say.
  GraphRunner(const LoadedModel& model, const SessionOptions& options);

  /// The inputs have been checked. The outputs stay valid until the next run, which may take them as inputs.
  const std::vector<Tensor>& run(std::span<const Tensor> inputs);

  /// Drops the plans and the memory, but for outputs that the caller has passed back.
  void release_memory();

  /// Moves to the device on which these inputs run fastest, and returns why that is the one.
  std::string take_fastest_device(std::span<const Tensor> inputs, const SessionOptions& options);

  Machine machine;
  std::vector<SegmentRunner> runners;  ///< One for each segment.

 private:
  void run_unplanned(size_t segment);
  double time_on(std::unique_ptr<Backend>& backend, std::span<const Tensor> inputs, int most_runs);

  std::unique_ptr<Backend> first_backend_;  ///< Once it is left. A caller may still hold its DeviceInfo.
  std::vector<Tensor> values_;              ///< By ValueId: what passes between the segments.
  std::vector<std::unique_ptr<GraphRunner>> bodies_;  ///< By segment; null but for a loop.
};

}  // namespace samebit
