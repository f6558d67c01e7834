#include "gpu/buffer.hpp"

#include "runtime/base/failure.hpp"

namespace samebit::gpu {
namespace {

uint32_t choose_memory_type(const Device& device, uint32_t allowed, Memory memory) {
  uint32_t best = 0;
  int best_score = -1;
  for (uint32_t type = 0; type < device.memory().memoryTypeCount; ++type) {
    const auto has = [&](VkMemoryPropertyFlags flag) {
      return (device.memory().memoryTypes[type].propertyFlags & flag) != 0;
    };
    const bool is_local = has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    const bool is_visible = has(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    const bool is_special = has(VK_MEMORY_PROPERTY_PROTECTED_BIT | VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT);
    if ((allowed >> type & 1) == 0 || is_special || (memory == Memory::kHost && !is_visible)) continue;
    // The host reads the outputs, which from uncached memory takes longer than the model.
    const int score = memory == Memory::kDevice ? 2 * is_local + !is_visible
                                                : 4 * has(VK_MEMORY_PROPERTY_HOST_CACHED_BIT) +
                                                      2 * (is_local == device.traits().is_unified) +
                                                      has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    if (score > best_score) best = type;
    best_score = std::max(score, best_score);
  }
  if (best_score < 0) fail(ErrorCode::kDevice, "the GPU has no kind of memory that buffers can use");
  return best;
}

}  // namespace

Buffer::Buffer(const Device& device, size_t bytes, Memory memory) : device_(&device), bytes_(bytes) {
  const std::string doing = text("allocating ", bytes, " bytes");
  if (bytes > device.largest_allocation()) report(VK_ERROR_OUT_OF_DEVICE_MEMORY, doing.c_str());
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = std::max<size_t>(bytes, 1),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = device.make(device.CreateBuffer, device.DestroyBuffer, info, doing.c_str());

  VkMemoryRequirements needs{};
  device.GetBufferMemoryRequirements(device.handle(), *buffer_, &needs);
  const uint32_t type = choose_memory_type(device, needs.memoryTypeBits, memory);
  const VkMemoryType& chosen = device.memory().memoryTypes[type];
  if (needs.size > device.memory().memoryHeaps[chosen.heapIndex].size)
    report(VK_ERROR_OUT_OF_DEVICE_MEMORY, doing.c_str());
  const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
  memory_ = device.make(device.AllocateMemory, device.FreeMemory, request, doing.c_str());
  check(device.BindBufferMemory(device.handle(), *buffer_, *memory_, 0), doing.c_str());
  if (memory == Memory::kDevice) return;

  void* address = nullptr;
  check(device.MapMemory(device.handle(), *memory_, 0, VK_WHOLE_SIZE, 0, &address), doing.c_str());
  mapped_ = static_cast<std::byte*>(address);
  is_coherent_ = (chosen.propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
  is_cached_ = (chosen.propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
}

void Buffer::flush() const {
  const VkMappedMemoryRange all{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, *memory_, 0, VK_WHOLE_SIZE};
  if (!is_coherent_) check(device_->FlushMappedMemoryRanges(device_->handle(), 1, &all), "sending data");
}

void Buffer::invalidate() const {
  const VkMappedMemoryRange all{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, *memory_, 0, VK_WHOLE_SIZE};
  if (!is_coherent_)
    check(device_->InvalidateMappedMemoryRanges(device_->handle(), 1, &all), "fetching data");
}

}  // namespace samebit::gpu
