#pragma once

#include <optional>
#include <vector>

#include "gpu/commands.hpp"
#include "gpu/pipelines.hpp"

namespace samebit::gpu {

/// The memory that all plans of a session run in.
struct Workspace {
  Buffer arena;
  Buffer host;
  /// Where `host` is not cached, the layers on the CPU compute in this, at the same offsets.
  Tensor mirror;
  int generation = 0;  ///< Counts the times that a buffer was replaced, which outdates every recording.
  std::vector<class GpuExecutable*> users;

  /// It holds less than before only after it has failed to grow.
  bool holds(const Plan& plan) const {
    return arena.bytes() >= plan.arena_bytes && host.bytes() >= plan.host_bytes + Commands::kMarkBytes;
  }
  /// Returns whether it had to grow.
  bool reserve(const Device& device, const Plan& plan);
};

/// A plan whose constants and parameters are on the device, and whose shaders are compiled.
struct LoadedPlan {
  Plan plan;
  std::vector<VkPipeline> pipelines;  ///< Of all the submissions' dispatches.
  std::shared_ptr<Constant> parameters;
  size_t parameter_stride = 0;
};

/// The commands for each submission of a plan, with the addresses of one workspace.
class Recording {
 public:
  /// A timed one keeps the dispatches apart, and reads the device's clock between them.
  Recording(const Device& device, const Pipelines& pipelines, const LoadedPlan& loaded,
            const Workspace& workspace, bool is_timed);

  int generation() const { return generation_; }
  /// Runs the device's part of a submission. A timed recording adds to the profile.
  void run(size_t submission, std::vector<StepTime>* profile) const;
  /// For the first frame of a sequence, whose states come from the host.
  void upload_states() const;

 private:
  class Recorder;
  struct Recorded {
    std::optional<Commands> commands;
    Owned<VkQueryPool> clock;
  };

  const Device& device_;
  const Plan& plan_;
  const Workspace& workspace_;
  int generation_;
  Owned<VkDescriptorPool> descriptors_;
  std::vector<Recorded> submissions_;
  std::optional<Commands> state_upload_;
};

}  // namespace samebit::gpu
