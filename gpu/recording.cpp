#include "gpu/recording.hpp"

#include <algorithm>

namespace samebit::gpu {
namespace {

constexpr const char* kPreparing = "preparing to record commands";
/// Vulkan's minimum for each dimension.
constexpr int64_t kMostGroups = 65535;

bool overlap(const VkDescriptorBufferInfo& a, const VkDescriptorBufferInfo& b) {
  return a.buffer == b.buffer && a.offset < b.offset + b.range && b.offset < a.offset + a.range;
}

}  // namespace

bool Workspace::reserve(const Device& device, const Plan& plan) {
  const int before = generation;
  const auto grow = [&](Buffer& buffer, size_t bytes, Memory memory) {
    if (buffer.handle() && buffer.bytes() >= bytes) return;
    ++generation;
    buffer = Buffer();  // The old and the new need not fit together.
    buffer = Buffer(device, bytes, memory);
  };
  grow(arena, plan.arena_bytes, Memory::kDevice);
  grow(host, plan.host_bytes + Commands::kMarkBytes, Memory::kHost);
  const bool needs_mirror = !host.is_cached() && plan.has_calls();
  if (needs_mirror && (!mirror || mirror.bytes() < plan.host_bytes)) {
    mirror = {};
    mirror = Tensor::zeros(DataType::kUint8, {static_cast<int64_t>(plan.host_bytes)});
  }
  return generation != before;
}

/// Records one submission, with a barrier only where a command touches what one since the last has written,
/// or writes what one has read.
class Recording::Recorder {
 public:
  Recorder(const Recording& recording, const Commands& commands)
      : vk_(recording.device_), recording_(recording), commands_(commands) {}

  void transfer(int index, bool to_device) {
    if (vk_.traits().is_unified) return;
    const Storage& storage = recording_.plan_.storages[index];
    const Buffer& arena = recording_.workspace_.arena;
    const Buffer& host = recording_.workspace_.host;
    const VkDescriptorBufferInfo near{host.handle(), storage.host_offset, storage.bytes()};
    const VkDescriptorBufferInfo far = range_of(index);
    use(to_device ? far : near, {to_device ? near : far});
    to_device ? commands_.copy(arena, far.offset, host, near.offset, near.range)
              : commands_.copy(host, near.offset, arena, far.offset, near.range);
  }

  void carry(const Plan::State& state) {
    const VkDescriptorBufferInfo to = range_of(state.input), from = range_of(state.output);
    const Workspace& workspace = recording_.workspace_;
    const Buffer& buffer = vk_.traits().is_unified ? workspace.host : workspace.arena;
    use(to, {from});
    commands_.copy(buffer, to.offset, buffer, from.offset, to.range);
  }

  void dispatch(const Dispatch& dispatch, const Pipelines& pipelines, VkPipeline pipeline,
                const VkDescriptorBufferInfo& parameters) {
    const VkDescriptorSetAllocateInfo request{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                              *recording_.descriptors_, 1, &pipelines.set_layout()};
    VkDescriptorSet set = VK_NULL_HANDLE;
    check(vk_.AllocateDescriptorSets(vk_.handle(), &request, &set), kPreparing);
    bind(set, 0, parameters);
    std::vector<VkDescriptorBufferInfo> reads;
    for (const Port& port : dispatch.ports) {
      if (port.storage < 0) continue;
      bind(set, port.buffer + 1, range_of(port.storage));
      if (port.buffer != kOutput) reads.push_back(range_of(port.storage));
    }
    use(range_of(dispatch.ports[kOutput].storage), reads);

    vk_.CmdBindPipeline(commands_.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vk_.CmdBindDescriptorSets(commands_.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, pipelines.layout(), 0, 1,
                              &set, 0, nullptr);
    vk_.CmdPushConstants(commands_.handle(), pipelines.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushedBytes,
                         &dispatch.parameters);
    const int64_t groups = divide_up(dispatch.invocations, dispatch.group_size);
    const int64_t rows = divide_up(groups, kMostGroups);
    vk_.CmdDispatch(commands_.handle(), static_cast<uint32_t>(divide_up(groups, rows)),
                    static_cast<uint32_t>(rows), 1);
  }

  void read_clock(VkQueryPool clock, uint32_t query) {
    if (!clock) return;
    barrier();
    vk_.CmdWriteTimestamp(commands_.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, query);
  }

 private:
  VkDescriptorBufferInfo range_of(int index) const {
    const Storage& storage = recording_.plan_.storages[index];
    if (storage.constant)
      return {storage.constant->buffer->handle(), storage.constant->offset, storage.bytes()};
    if (storage.kind == Storage::Kind::kExchange && vk_.traits().is_unified)
      return {recording_.workspace_.host.handle(), storage.host_offset, storage.bytes()};
    return {recording_.workspace_.arena.handle(), storage.arena_offset, storage.bytes()};
  }

  void bind(VkDescriptorSet set, uint32_t binding, const VkDescriptorBufferInfo& range) const {
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = binding,
                                     .descriptorCount = 1,
                                     .descriptorType = binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                                    : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     .pBufferInfo = &range};
    vk_.UpdateDescriptorSets(vk_.handle(), 1, &write, 0, nullptr);
  }

  void use(const VkDescriptorBufferInfo& target, const std::vector<VkDescriptorBufferInfo>& reads) {
    const auto is_among = [](const std::vector<VkDescriptorBufferInfo>& ranges,
                             const VkDescriptorBufferInfo& range) {
      return std::any_of(ranges.begin(), ranges.end(),
                         [&](const auto& other) { return overlap(other, range); });
    };
    const auto is_written = [&](const VkDescriptorBufferInfo& range) { return is_among(written_, range); };
    if (is_written(target) || is_among(read_, target) || std::any_of(reads.begin(), reads.end(), is_written))
      barrier();
    written_.push_back(target);
    read_.insert(read_.end(), reads.begin(), reads.end());
  }

  void barrier() {
    commands_.barrier();
    written_.clear();
    read_.clear();
  }

  const Device& vk_;
  const Recording& recording_;
  const Commands& commands_;
  std::vector<VkDescriptorBufferInfo> written_, read_;
};

Recording::Recording(const Device& device, const Pipelines& pipelines, const LoadedPlan& loaded,
                     const Workspace& workspace, bool is_timed)
    : device_(device), plan_(loaded.plan), workspace_(workspace), generation_(workspace.generation) {
  const auto sets = static_cast<uint32_t>(std::max<size_t>(loaded.pipelines.size(), 1));
  const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets},
                                        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * device.traits().buffers}};
  const VkDescriptorPoolCreateInfo pool{
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, sets, 2, sizes};
  descriptors_ = device.make(device.CreateDescriptorPool, device.DestroyDescriptorPool, pool, kPreparing);

  size_t number = 0;
  for (const Submission& submission : plan_.submissions) {
    Recorded& recorded = submissions_.emplace_back();
    if (submission.dispatches.empty()) continue;
    const Commands& commands = recorded.commands.emplace(device, workspace.host);
    if (is_timed && device.timestamp_bits() > 0) {
      const VkQueryPoolCreateInfo clock{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                        VK_QUERY_TYPE_TIMESTAMP,
                                        static_cast<uint32_t>(submission.dispatches.size() + 1)};
      recorded.clock = device.make(device.CreateQueryPool, device.DestroyQueryPool, clock, kPreparing);
      device.CmdResetQueryPool(commands.handle(), *recorded.clock, 0, clock.queryCount);
    }

    Recorder recorder(*this, commands);
    for (const int storage : submission.uploads) recorder.transfer(storage, true);
    uint32_t query = 0;
    recorder.read_clock(*recorded.clock, query++);
    for (const Dispatch& dispatch : submission.dispatches) {
      const Constant& parameters = *loaded.parameters;
      recorder.dispatch(dispatch, pipelines, loaded.pipelines[number],
                        {parameters.buffer->handle(), parameters.offset + number * loaded.parameter_stride,
                         sizeof(Parameters)});
      recorder.read_clock(*recorded.clock, query++);
      ++number;
    }
    for (const int storage : submission.downloads) recorder.transfer(storage, false);
    if (number == loaded.pipelines.size()) {
      for (const Plan::State& state : plan_.states) recorder.carry(state);
    }
    commands.end();
  }
  if (plan_.states.empty() || device.traits().is_unified) return;
  Recorder recorder(*this, state_upload_.emplace(device, workspace.host));
  for (const Plan::State& state : plan_.states) recorder.transfer(state.input, true);
  state_upload_->end();
}

void Recording::upload_states() const {
  if (state_upload_) state_upload_->run();
}

void Recording::run(size_t submission, std::vector<StepTime>* profile) const {
  const auto& [commands, clock] = submissions_[submission];
  if (!commands) return;
  commands->run();
  if (!profile) return;

  const std::vector<Dispatch>& dispatches = plan_.submissions[submission].dispatches;
  std::vector<uint64_t> ticks(dispatches.size() + 1);
  uint64_t valid = 0;
  if (*clock) {
    valid = ~uint64_t{0} >> (64 - device_.timestamp_bits());
    check(device_.GetQueryPoolResults(device_.handle(), *clock, 0, static_cast<uint32_t>(ticks.size()),
                                      ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "reading its clock");
  }
  for (size_t i = 0; i < dispatches.size(); ++i) {
    const double seconds = static_cast<double>((ticks[i + 1] - ticks[i]) & valid) *
                           device_.properties().limits.timestampPeriod * 1e-9;
    profile->push_back({dispatches[i].layer, dispatches[i].name, seconds, false, true});
  }
}

}  // namespace samebit::gpu
