#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <utility>
#include <vector>

#include "runtime/platform/system.hpp"

/// Vulkan's functions, in tables. They are no global symbols, so they cannot clash with those of an
/// application that uses Vulkan itself, as the global vk* pointers of volk would.
namespace samebit::gpu {

// clang-format off
#define SAMEBIT_INSTANCE_FUNCTIONS(each)                                                                        \
  each(DestroyInstance) each(EnumeratePhysicalDevices) each(EnumerateDeviceExtensionProperties)                 \
  each(GetPhysicalDeviceProperties) each(GetPhysicalDeviceProperties2) each(GetPhysicalDeviceFeatures2)         \
  each(GetPhysicalDeviceMemoryProperties) each(GetPhysicalDeviceQueueFamilyProperties) each(CreateDevice)       \
  each(GetDeviceProcAddr)

#define SAMEBIT_DEVICE_FUNCTIONS(each)                                                                          \
  each(DestroyDevice) each(GetDeviceQueue) each(QueueSubmit)                                                    \
  each(CreateFence) each(DestroyFence) each(ResetFences) each(WaitForFences)                                    \
  each(CreateBuffer) each(DestroyBuffer) each(GetBufferMemoryRequirements) each(BindBufferMemory)               \
  each(AllocateMemory) each(FreeMemory) each(MapMemory)                                                         \
  each(FlushMappedMemoryRanges) each(InvalidateMappedMemoryRanges)                                              \
  each(CreateShaderModule) each(DestroyShaderModule) each(CreateComputePipelines) each(DestroyPipeline)         \
  each(CreatePipelineLayout) each(DestroyPipelineLayout)                                                        \
  each(CreatePipelineCache) each(DestroyPipelineCache) each(GetPipelineCacheData) each(MergePipelineCaches)     \
  each(CreateDescriptorSetLayout) each(DestroyDescriptorSetLayout)                                              \
  each(CreateDescriptorPool) each(DestroyDescriptorPool) each(AllocateDescriptorSets) each(UpdateDescriptorSets) \
  each(CreateCommandPool) each(DestroyCommandPool) each(AllocateCommandBuffers)                                 \
  each(BeginCommandBuffer) each(EndCommandBuffer) each(CmdBindPipeline) each(CmdBindDescriptorSets)             \
  each(CmdDispatch) each(CmdCopyBuffer) each(CmdFillBuffer) each(CmdPipelineBarrier)                            \
  each(CreateQueryPool) each(DestroyQueryPool) each(CmdResetQueryPool) each(CmdWriteTimestamp)                  \
  each(GetQueryPoolResults) each(CmdPushConstants)
// clang-format on

#define SAMEBIT_DECLARE(name) PFN_vk##name name = nullptr;
struct InstanceFunctions {
  SAMEBIT_INSTANCE_FUNCTIONS(SAMEBIT_DECLARE)
};
struct DeviceFunctions {
  SAMEBIT_DEVICE_FUNCTIONS(SAMEBIT_DECLARE)
};
#undef SAMEBIT_DECLARE

/// Fails with the result's meaning. `doing` completes "while ...".
[[noreturn]] void report(VkResult result, const char* doing);

inline void check(VkResult result, const char* doing) {
  if (result != VK_SUCCESS) report(result, doing);
}

/// A driver's threads and memory do not survive fork(), so any call to it might then wait for ever.
void refuse_if_forked();

class Instance : public InstanceFunctions {
 public:
  /// Fails with kDevice unless there is a loader, a driver and a device.
  Instance();
  Instance(const Instance&) = delete;
  ~Instance();

  const std::vector<VkPhysicalDevice>& devices() const { return devices_; }
  DeviceFunctions functions_of(VkDevice device) const;

 private:
  VkInstance handle_ = nullptr;
  std::vector<VkPhysicalDevice> devices_;
};

/// An object of a device, and the function that destroys it.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (handle_ && !is_forked()) destroy_(device_, handle_, nullptr);
  }

  const Handle& operator*() const { return handle_; }

 private:
  VkDevice device_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

}  // namespace samebit::gpu
