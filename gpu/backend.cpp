#include <map>
#include <mutex>

#include "gpu/executable.hpp"
#include "gpu/lowering.hpp"
#include "gpu/probe.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/platform/float_mode.hpp"
#include "runtime/platform/made_once.hpp"

namespace samebit {
namespace gpu {
namespace {

/// Returns the live object under a key, or makes it. Entries of dead ones are dropped.
template <class Key, class T, class Make>
std::shared_ptr<T> find_or_make(std::map<Key, std::weak_ptr<T>>& entries, const Key& key, const Make& make) {
  std::erase_if(entries, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<T> found = entries[key].lock();
  if (!found) entries[key] = found = make();
  return found;
}

/// A model's weights on one device. Loading a plan sends them there, so plans take turns under the mutex.
struct DeviceWeights {
  explicit DeviceWeights(size_t layers) : cache(layers) {}

  WeightCache cache;
  std::mutex mutex;
};

/// An open and probed device, which all its sessions share.
class Gpu {
 public:
  Gpu(const std::shared_ptr<const Instance>& instance, int index)
      : info(identify(*instance, index)), device(instance, index), pipelines(device) {
    const Findings findings = probe(device, pipelines);
    exact = findings.arithmetic;
    relaxed = {true, true, true, true, findings.runs_float16, exact.byte_dot};
    info.exactness = findings.exactness;
    info.notice = findings.notice;
    info.features.emplace_back(device.traits().is_unified ? "unified memory" : "own memory");
    info.features.emplace_back(exact.fma ? "native fp32 multiply-add" : "emulated fp32 multiply-add");
    info.features.emplace_back(exact.half_fma ? "native fp16-math" : "emulated fp16-math");
    if (exact.byte_dot) info.features.emplace_back("int8 dot products");
  }

  std::shared_ptr<DeviceWeights> weights_of(const Graph& graph) {
    const std::lock_guard lock(mutex_);
    return find_or_make(weights_, &graph,
                        [&] { return std::make_shared<DeviceWeights>(graph.layers.size()); });
  }

  DeviceInfo info;
  Device device;
  Pipelines pipelines;
  Arithmetic exact, relaxed;

 private:
  std::mutex mutex_;
  std::map<const Graph*, std::weak_ptr<DeviceWeights>> weights_;
};

/// The instance and the devices that sessions have open.
class Registry {
 public:
  static Registry& get() {
    refuse_if_forked();
    return made_once([] { return Registry(); });
  }

  std::shared_ptr<const Instance> instance() {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Instance> live = instance_.lock();
    if (!live) instance_ = live = std::make_shared<Instance>();
    return live;
  }

  std::shared_ptr<Gpu> open(const std::shared_ptr<const Instance>& instance, int index) {
    const std::lock_guard lock(mutex_);
    if (const auto gpu = gpus_[index].lock(); gpu && gpu->device.is_lost()) gpus_.erase(index);
    return find_or_make(gpus_, index, [&] { return std::make_shared<Gpu>(instance, index); });
  }

 private:
  std::mutex mutex_;
  std::weak_ptr<const Instance> instance_;
  std::map<int, std::weak_ptr<Gpu>> gpus_;
};

class VulkanBackend final : public Backend {
 public:
  VulkanBackend(std::shared_ptr<Gpu> gpu, const Graph& graph, const SessionOptions& options,
                std::unique_ptr<Backend> host)
      : gpu_(std::move(gpu)),
        weights_(gpu_->weights_of(graph)),
        host_(std::move(host)),
        arithmetic_(options.numerics == Numerics::kRelaxed ? gpu_->relaxed : gpu_->exact),
        cache_path_(options.pipeline_cache) {
    if (!cache_path_.empty()) gpu_->pipelines.load(cache_path_);
  }

  const DeviceInfo& info() const override { return gpu_->info; }

  std::unique_ptr<Executable> plan(const Job& job) override {
    refuse_if_forked();
    const std::lock_guard lock(weights_->mutex);
    Plan plan = Lowering(job, gpu_->device.traits(), arithmetic_, weights_->cache, *host_).run();
    count_emulation(plan);
    return load(std::move(plan), gpu_->device, gpu_->pipelines, arithmetic_, workspace_);
  }

  std::string advice() const override {
    if (2 * emulation_ <= operations_) return {};
    return text(
        info().id,
        " has to emulate this model's multiply-adds, which makes it several times slower. To avoid as "
        "much of that as an accuracy budget allows, run: samebit tune MODEL.onnx --input SAMPLES "
        "--target gpu-emulated -o MODEL.sbit");
  }

  void release_memory() override {
    workspace_.mirror = {};
    host_->release_memory();
  }

  void save_pipeline_cache() override {
    refuse_if_forked();
    if (!cache_path_.empty()) gpu_->pipelines.save(cache_path_);
  }

 private:
  void count_emulation(const Plan& plan) {
    for (const Submission& submission : plan.submissions) {
      operations_ += static_cast<double>(submission.operations);
      for (const Dispatch& dispatch : submission.dispatches) {
        if (is_emulated(dispatch.terms, arithmetic_))
          emulation_ += static_cast<double>(dispatch.multiply_adds) * kEmulationCost;
      }
    }
  }

  std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<DeviceWeights> weights_;
  std::unique_ptr<Backend> host_;
  Arithmetic arithmetic_;
  std::string cache_path_;
  Workspace workspace_;
  double operations_ = 0, emulation_ = 0;  ///< Of all its plans, and the part that emulates dot products.
};

}  // namespace

std::shared_ptr<const Instance> shared_instance() { return Registry::get().instance(); }

}  // namespace gpu

// Both hold the default floating-point mode: the probe computes, and a software driver's threads inherit it.

std::vector<DeviceInfo> describe_vulkan_devices() {
  const DefaultFloatMode mode;
  gpu::Registry& registry = gpu::Registry::get();
  const std::shared_ptr<const gpu::Instance> instance = registry.instance();
  std::vector<DeviceInfo> all;
  for (int index = 0; index < std::ssize(instance->devices()); ++index) {
    DeviceInfo& info = all.emplace_back(gpu::identify(*instance, index));
    try {
      info = registry.open(instance, index)->info;
    } catch (const Failure& failure) {
      info.exactness = Exactness::kUnusable;
      info.notice = text("cannot be opened: ", failure.what());
    }
  }
  return all;
}

std::unique_ptr<Backend> open_vulkan(int index, const Graph& graph, const SessionOptions& options,
                                     std::unique_ptr<Backend> host) {
  const DefaultFloatMode mode;
  gpu::Registry& registry = gpu::Registry::get();
  const std::shared_ptr<const gpu::Instance> instance = registry.instance();
  if (index < 0) index = gpu::most_capable_device(*instance);
  if (index >= std::ssize(instance->devices())) {
    std::string known;
    for (int i = 0; i < std::ssize(instance->devices()); ++i)
      known += text(i == 0 ? "" : ", ", "vulkan:", i, " (", gpu::identify(*instance, i).name, ")");
    fail(ErrorCode::kDevice, "there is no device vulkan:", index, "; this machine has ", known);
  }

  std::shared_ptr<gpu::Gpu> opened;
  try {
    opened = registry.open(instance, index);
  } catch (const Failure& failure) {
    fail(failure.error().code, "vulkan:", index, " cannot be opened: ", failure.what());
  }
  const DeviceInfo& info = opened->info;
  if (info.exactness == Exactness::kInexact && options.numerics == Numerics::kExact) {
    fail(ErrorCode::kDevice, info.id, " (", info.name, ") ", info.notice,
         "; relaxed numerics (--numerics relaxed) accept its own arithmetic");
  }
  return std::make_unique<gpu::VulkanBackend>(std::move(opened), graph, options, std::move(host));
}

}  // namespace samebit
