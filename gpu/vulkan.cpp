#include "gpu/vulkan.hpp"

#include "runtime/base/failure.hpp"

namespace samebit::gpu {

void report(VkResult result, const char* doing) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      fail(ErrorCode::kOutOfMemory, "the Vulkan driver ran out of memory while ", doing);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED:
      fail(ErrorCode::kOutOfMemory, "the GPU ran out of memory while ", doing,
           "; try a smaller input, or fp16");
    case VK_ERROR_DEVICE_LOST:
      fail(ErrorCode::kDevice, "the GPU was lost while ", doing,
           ", as after a reset or the driver's time-out; create a new session");
    default:
      fail(ErrorCode::kDevice, "the Vulkan driver failed while ", doing, " (VkResult ", int{result}, ")");
  }
}

void refuse_if_forked() {
  if (!is_forked()) return;
  fail(ErrorCode::kDevice,
       "Vulkan was opened before this process was forked, and does not survive that; "
       "open it only after the fork");
}

Instance::Instance() {
  std::string cause;
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      load_symbol("libvulkan.so.1", "vkGetInstanceProcAddr", cause));
  if (!find) {
    fail(ErrorCode::kDevice, "Vulkan is not installed (", cause,
         "); install its loader (libvulkan1 on Debian) and the GPU's driver");
  }
  if (!find(nullptr, "vkEnumerateInstanceVersion"))
    fail(ErrorCode::kDevice, "the Vulkan loader has version 1.0, and samebit needs 1.1");

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "samebit",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const VkResult created =
      reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&info, nullptr, &handle_);
  if (created == VK_ERROR_INCOMPATIBLE_DRIVER)
    fail(ErrorCode::kDevice, "there is no Vulkan driver; install the GPU's (mesa-vulkan-drivers has many)");
  check(created, "starting");
#define SAMEBIT_FIND(name) name = reinterpret_cast<PFN_vk##name>(find(handle_, "vk" #name));
  SAMEBIT_INSTANCE_FUNCTIONS(SAMEBIT_FIND)
#undef SAMEBIT_FIND

  uint32_t count = 0;
  if (EnumeratePhysicalDevices(handle_, &count, nullptr) == VK_SUCCESS) devices_.resize(count);
  if (devices_.empty() || EnumeratePhysicalDevices(handle_, &count, devices_.data()) < VK_SUCCESS ||
      count == 0) {
    DestroyInstance(handle_, nullptr);
    fail(ErrorCode::kDevice, "no Vulkan driver found a device; check the driver, and the access to /dev/dri");
  }
  devices_.resize(count);
}

Instance::~Instance() {
  if (!is_forked()) DestroyInstance(handle_, nullptr);
}

DeviceFunctions Instance::functions_of(VkDevice device) const {
  DeviceFunctions table;
#define SAMEBIT_FIND(name) table.name = reinterpret_cast<PFN_vk##name>(GetDeviceProcAddr(device, "vk" #name));
  SAMEBIT_DEVICE_FUNCTIONS(SAMEBIT_FIND)
#undef SAMEBIT_FIND
  return table;
}

}  // namespace samebit::gpu
