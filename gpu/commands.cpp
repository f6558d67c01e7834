#include "gpu/commands.hpp"

namespace samebit::gpu {
namespace {

constexpr const char* kDoing = "recording commands";
constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads =
    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Commands::Commands(const Device& device, const Buffer& host) : device_(&device), host_(&host) {
  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                     device.queue_family()};
  pool_ = device.make(device.CreateCommandPool, device.DestroyCommandPool, pool, kDoing);
  fence_ =
      device.make(device.CreateFence, device.DestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, kDoing);
  const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, *pool_,
                                            VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  check(device.AllocateCommandBuffers(device.handle(), &request, &handle_), kDoing);
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(device.BeginCommandBuffer(handle_, &begin), kDoing);
  barrier();
}

void Commands::barrier(VkPipelineStageFlags waiting, VkAccessFlags access) const {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, access};
  device_->CmdPipelineBarrier(handle_, kStages, waiting, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void Commands::barrier() const { barrier(kStages, kReads | kWrites); }

void Commands::copy(const Buffer& to, size_t to_offset, const Buffer& from, size_t from_offset,
                    size_t bytes) const {
  const VkBufferCopy region{from_offset, to_offset, bytes};
  device_->CmdCopyBuffer(handle_, from.handle(), to.handle(), 1, &region);
}

void Commands::run() const {
  // On a lost device, a wait may succeed although the commands never ran. So their last one leaves a mark.
  std::byte& mark = host_->data()[host_->bytes() - kMarkBytes];
  mark = {};
  host_->flush();
  device_->execute(handle_, *fence_);
  host_->invalidate();
  if (mark == std::byte{}) device_->report_loss();
}

void Commands::end() const {
  barrier();
  device_->CmdFillBuffer(handle_, host_->handle(), host_->bytes() - kMarkBytes, kMarkBytes, ~0U);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(device_->EndCommandBuffer(handle_), kDoing);
}

}  // namespace samebit::gpu
