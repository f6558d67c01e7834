#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gpu/traits.hpp"
#include "gpu/vulkan.hpp"
#include "samebit/device.hpp"

namespace samebit::gpu {

/// Its id, name and driver, without opening it.
DeviceInfo identify(const Instance& instance, int index);
bool is_software(const Instance& instance, int index);
/// The one that all sessions use. Fails as its constructor does.
std::shared_ptr<const Instance> shared_instance();
/// A discrete GPU before an integrated one, and that before a software driver.
int most_capable_device(const Instance& instance);

/// An open device and its one queue. Any thread may use it.
class Device : public DeviceFunctions {
 public:
  /// Fails with kDevice on a device that lacks Vulkan 1.1 or compute shaders.
  Device(std::shared_ptr<const Instance> instance, int index);
  Device(const Device&) = delete;
  ~Device();

  VkDevice handle() const { return handle_; }
  const Traits& traits() const { return traits_; }
  const VkPhysicalDeviceProperties& properties() const { return properties_; }
  const VkPhysicalDeviceMemoryProperties& memory() const { return memory_; }
  size_t largest_allocation() const { return largest_allocation_; }
  uint32_t queue_family() const { return family_; }
  /// 0 where the queue has no clock.
  uint32_t timestamp_bits() const { return timestamp_bits_; }

  template <class Info, class Handle>
  Owned<Handle> make(VkResult(VKAPI_PTR* create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                                 Handle*),
                     typename Owned<Handle>::Destroy destroy, const Info& info, const char* doing) const {
    Handle object = VK_NULL_HANDLE;
    check(create(handle_, &info, nullptr, &object), doing);
    return {handle_, object, destroy};
  }

  /// Submits the commands, and waits for them.
  void execute(VkCommandBuffer commands, VkFence fence) const;
  [[noreturn]] void report_loss() const;
  bool is_lost() const { return lost_; }

 private:
  std::shared_ptr<const Instance> instance_;
  VkDevice handle_ = nullptr;
  VkPhysicalDeviceProperties properties_{};
  VkPhysicalDeviceMemoryProperties memory_{};
  Traits traits_;
  size_t largest_allocation_ = 0;
  uint32_t family_ = 0;
  uint32_t timestamp_bits_ = 0;
  VkQueue queue_ = nullptr;
  mutable std::mutex queue_mutex_;
  mutable std::atomic<bool> lost_ = false;
};

}  // namespace samebit::gpu
