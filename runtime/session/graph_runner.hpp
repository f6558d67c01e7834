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

  Machine machine;
  std::vector<SegmentRunner> runners;  ///< One for each segment.

 private:
  void run_unplanned(size_t segment);

  std::vector<Tensor> values_;                        ///< By ValueId: what passes between the segments.
  std::vector<std::unique_ptr<GraphRunner>> bodies_;  ///< By segment; null but for a loop.
};

}  // namespace samebit
