#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/job.hpp"
#include "runtime/plan/step_time.hpp"
#include "runtime/plan/weight_cache.hpp"
#include "samebit/device.hpp"
#include "samebit/session.hpp"

/// What a session asks of the device that it runs on. Everything here throws Failure.
namespace samebit {

/// A job, ready to run. It does not outlive its back end.
class Executable {
 public:
  virtual ~Executable() = default;
  /// The addresses are those of dense tensors, in the order of the job's. Allocates nothing after its first
  /// run, unless it adds the time of each step to `profile`.
  virtual void run(std::span<void* const> inputs, std::span<void* const> outputs,
                   std::vector<StepTime>* profile) = 0;
  virtual size_t arena_bytes() const = 0;
  /// If so, it writes none of the outputs that are the job's states, and an input that is one may be null,
  /// which stands for the output of its own run just before.
  virtual bool keeps_state() const { return false; }
  /// The layers that a GPU has left to the CPU.
  virtual std::span<const int> layers_on_host() const { return {}; }
};

/// Belongs to one session, and holds the memory that its executables share.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Executable> plan(const Job& job) = 0;
  /// How the user could make the plans so far much faster, or nothing.
  virtual std::string advice() const { return {}; }
  virtual void save_pipeline_cache() {}
  /// Frees what counts against the memory limit. No executable is left when this is called.
  virtual void release_memory() {}
};

// The back ends: runtime/cpu/ defines the first two functions, and gpu/ the others. The `options` have their
// defaults resolved, and the `graph` and the `weights` outlive the back end.

DeviceInfo describe_cpu();
std::unique_ptr<Backend> open_cpu(const Graph& graph, WeightCache& weights, const SessionOptions& options);

/// Fails with kDevice where there is no driver or no device.
std::vector<DeviceInfo> describe_vulkan_devices();
/// An `index` of -1 takes the most capable device. Layers that have no shader run on `host`.
std::unique_ptr<Backend> open_vulkan(int index, const Graph& graph, const SessionOptions& options,
                                     std::unique_ptr<Backend> host);

/// A run for which the device "auto" is to be chosen.
struct Contest {
  const Graph& graph;
  std::span<const Tensor> inputs;
  const SessionOptions& options;
  std::function<std::unique_ptr<Backend>(const std::string& id)> open;
  /// Runs once on a back end, and gives the seconds of the shortest of up to so many further runs. The back
  /// end is handed back with no executable left.
  std::function<double(std::unique_ptr<Backend>&, int most_runs)> time;
};

struct Winner {
  std::unique_ptr<Backend> backend;
  std::string reason;
};

Winner find_fastest_device(const Contest& contest);

}  // namespace samebit
