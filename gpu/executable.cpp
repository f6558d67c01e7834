#include "gpu/executable.hpp"

#include <cstring>
#include <set>

namespace samebit::gpu {
namespace {

/// Bounds the memory that an upload needs beside the constants themselves.
constexpr size_t kBatchBytes = 32 << 20;

/// Constants share buffers, since a device may allow only 4096 allocations.
void upload(const Device& device, std::span<Constant* const> constants) {
  for (size_t first = 0, last = 0; first < constants.size(); first = last) {
    size_t bytes = 0;
    for (; last < constants.size() && bytes < kBatchBytes; ++last) {
      constants[last]->offset = bytes;
      bytes += round_up(static_cast<int64_t>(constants[last]->bytes),
                        static_cast<int64_t>(device.traits().alignment));
    }
    const std::span batch = constants.subspan(first, last - first);
    const Buffer staging(device, bytes + Commands::kMarkBytes, Memory::kHost);
    std::memset(staging.data(), 0, bytes);
    for (const Constant* constant : batch)
      std::memcpy(staging.data() + constant->offset, constant->waiting.data, constant->bytes);

    const auto buffer = std::make_shared<Buffer>(device, bytes, Memory::kDevice);
    const Commands commands(device, staging);
    commands.copy(*buffer, 0, staging, 0, bytes);
    commands.end();
    commands.run();
    for (Constant* constant : batch) {
      constant->buffer = buffer;
      constant->waiting = {};
    }
  }
}

}  // namespace

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(LoadedPlan loaded, const Device& device, const Pipelines& pipelines, Workspace& workspace)
      : loaded_(std::move(loaded)),
        plan_(loaded_.plan),
        device_(device),
        pipelines_(pipelines),
        workspace_(workspace) {
    workspace_.users.push_back(this);
  }
  GpuExecutable(const GpuExecutable&) = delete;
  ~GpuExecutable() override { std::erase(workspace_.users, this); }

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::vector<StepTime>* profile) override {
    refuse_if_forked();
    // The workspace may grow for this plan. The others are then recorded again at once, so that their next
    // runs allocate nothing.
    if (workspace_.reserve(device_, plan_)) {
      for (GpuExecutable* user : workspace_.users) {
        if (user->plain_ && workspace_.holds(user->plan_)) user->recording(false);
      }
    }
    const Recording& commands = recording(profile != nullptr);

    bool has_states = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [storage, bytes] = plan_.inputs[i];
      has_states = has_states || (bytes > 0 && inputs[i] == nullptr);
      if (bytes > 0 && inputs[i] != nullptr) std::memcpy(address_of(storage), inputs[i], bytes);
    }
    if (!has_states) commands.upload_states();
    for (size_t submission = 0; submission < plan_.submissions.size(); ++submission) {
      copy_mirror(plan_.submissions[submission].uploads, true);
      commands.run(submission, profile);
      copy_mirror(plan_.submissions[submission].downloads, false);
      for (const HostCall& call : plan_.submissions[submission].calls) {
        addresses_.clear();
        for (const int storage : call.inputs) addresses_.push_back(address_of(storage));
        for (const int storage : call.outputs) addresses_.push_back(address_of(storage));
        const std::span<void* const> all = addresses_;
        call.executable->run(all.first(call.inputs.size()), all.last(call.outputs.size()), profile);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [storage, bytes] = plan_.outputs[i];
      if (bytes > 0) std::memcpy(outputs[i], address_of(storage), bytes);
    }
  }

  size_t arena_bytes() const override { return plan_.arena_bytes; }
  bool keeps_state() const override { return !plan_.states.empty(); }
  std::span<const int> layers_on_host() const override { return plan_.layers_on_host; }

 private:
  const Recording& recording(bool is_timed) {
    std::optional<Recording>& kept = is_timed ? timed_ : plain_;
    if (kept && kept->generation() == workspace_.generation) return *kept;
    return kept.emplace(device_, pipelines_, loaded_, workspace_, is_timed);
  }

  bool uses_mirror() const { return has_calls_ && !workspace_.host.is_cached(); }

  std::byte* address_of(int storage) const {
    std::byte* start = uses_mirror() ? workspace_.mirror.as<std::byte>() : workspace_.host.data();
    return start + plan_.storages[storage].host_offset;
  }

  void copy_mirror(std::span<const int> storages, bool to_device) const {
    for (const int index : uses_mirror() ? storages : std::span<const int>()) {
      const Storage& storage = plan_.storages[index];
      std::byte* mapped = workspace_.host.data() + storage.host_offset;
      std::memcpy(to_device ? mapped : address_of(index), to_device ? address_of(index) : mapped,
                  storage.bytes());
    }
  }

  LoadedPlan loaded_;
  const Plan& plan_;
  bool has_calls_ = plan_.has_calls();
  const Device& device_;
  const Pipelines& pipelines_;
  Workspace& workspace_;
  std::optional<Recording> plain_, timed_;
  std::vector<void*> addresses_;
};

std::unique_ptr<Executable> load(Plan plan, const Device& device, Pipelines& pipelines,
                                 const Arithmetic& arithmetic, Workspace& workspace) {
  plan_memory(plan, device.traits(), arithmetic);
  LoadedPlan loaded{std::move(plan)};
  const std::vector<Storage>& storages = loaded.plan.storages;
  std::vector<const Dispatch*> dispatches;
  for (const Submission& submission : loaded.plan.submissions) {
    for (const Dispatch& dispatch : submission.dispatches) dispatches.push_back(&dispatch);
  }

  const int64_t stride = round_up(sizeof(Parameters), static_cast<int64_t>(device.traits().alignment));
  const Tensor parameters = Tensor::zeros(DataType::kUint8, {std::ssize(dispatches), stride});
  loaded.parameters = Constant::of(parameters);
  loaded.parameter_stride = stride;
  // What other plans will use too is kept apart, so that the rest is freed with this one.
  std::vector<Constant*> own, lasting;
  std::set<const Constant*> listed;
  if (!dispatches.empty()) own.push_back(loaded.parameters.get());
  for (const Dispatch* dispatch : dispatches) {
    std::memcpy(parameters.as<std::byte>() + loaded.pipelines.size() * stride, &dispatch->parameters,
                sizeof(Parameters));
    loaded.pipelines.push_back(pipelines.get(shader_of(*dispatch, storages, device.traits(), arithmetic)));
    for (const Port& port : dispatch->ports) {
      Constant* constant = port.storage < 0 ? nullptr : storages[port.storage].constant.get();
      if (!constant || constant->buffer || !listed.insert(constant).second) continue;
      (constant->outlives_plan ? lasting : own).push_back(constant);
    }
  }
  upload(device, lasting);
  upload(device, own);
  return std::make_unique<GpuExecutable>(std::move(loaded), device, pipelines, workspace);
}

}  // namespace samebit::gpu
