#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/cpu/lowering.hpp"
#include "runtime/session/internals.hpp"
#include "runtime/session/model_state.hpp"
#include "samebit/device.hpp"

/// What a session asks of the device that it runs on. Everything here throws Failure.
namespace samebit {

using cpu::Job;

/// A job, ready to run. It does not outlive its back end.
class Executable {
 public:
  virtual ~Executable() = default;
  /// The addresses are those of dense tensors, in the order of the job's. Allocates nothing after its first
  /// run, unless it adds the time of each step to `profile`.
  virtual void run(std::span<void* const> inputs, std::span<void* const> outputs,
                   std::vector<StepTime>* profile) = 0;
  virtual size_t arena_bytes() const = 0;
  /// The layers that a GPU has left to the CPU.
  virtual std::span<const int> layers_on_host() const { return {}; }
};

/// Belongs to one session, and holds the memory that its executables share.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Executable> plan(const Job& job) = 0;
  virtual void save_pipeline_cache() {}
  /// Frees what counts against the memory limit. No executable is left when this is called.
  virtual void release_memory() {}
};

DeviceInfo describe_cpu();
/// `options` have their defaults resolved.
std::unique_ptr<Backend> open_cpu(const LoadedModel& model, const SessionOptions& options);

// gpu/ defines these two.

/// Fails with kDevice where there is no driver or no device.
std::vector<DeviceInfo> describe_vulkan_devices();
/// An `index` of -1 takes the most capable device. Layers that have no shader run on `cpu`.
std::unique_ptr<Backend> open_vulkan(int index, const LoadedModel& model, const SessionOptions& options,
                                     std::unique_ptr<Backend> cpu);

/// The one that `options.device` names.
std::unique_ptr<Backend> open_backend(const LoadedModel& model, const SessionOptions& options);

}  // namespace samebit
