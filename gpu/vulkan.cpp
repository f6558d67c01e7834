#include "gpu/vulkan.hpp"

#include "runtime/base/failure.hpp"

namespace samebit::gpu {

// Macros, so that each message stays one string.
#if defined(_WIN32)
#define SAMEBIT_LOADER "vulkan-1.dll"
#define SAMEBIT_TO_INSTALL "the GPU's driver, which brings it"
#define SAMEBIT_DRIVER_HINT ""
#define SAMEBIT_DEVICE_HINT ""
#elif defined(__ANDROID__) || defined(__APPLE__)
#if defined(__ANDROID__)
#define SAMEBIT_LOADER "libvulkan.so"
#else
#define SAMEBIT_LOADER "libvulkan.1.dylib"
#endif
#define SAMEBIT_TO_INSTALL "its loader and a driver"
#define SAMEBIT_DRIVER_HINT ""
#define SAMEBIT_DEVICE_HINT ""
#else
#define SAMEBIT_LOADER "libvulkan.so.1"
#define SAMEBIT_TO_INSTALL "its loader (libvulkan1 on Debian) and the GPU's driver"
#define SAMEBIT_DRIVER_HINT " (mesa-vulkan-drivers has many)"
#define SAMEBIT_DEVICE_HINT ", and the access to /dev/dri"
#endif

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
      load_symbol(SAMEBIT_LOADER, "vkGetInstanceProcAddr", cause));
  if (!find) {
    fail(ErrorCode::kDevice, "Vulkan is not installed (", cause, "); install " SAMEBIT_TO_INSTALL);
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
    fail(ErrorCode::kDevice, "there is no Vulkan driver; install the GPU's" SAMEBIT_DRIVER_HINT);
  check(created, "starting");
#define SAMEBIT_FIND(name) name = reinterpret_cast<PFN_vk##name>(find(handle_, "vk" #name));
  SAMEBIT_INSTANCE_FUNCTIONS(SAMEBIT_FIND)
#undef SAMEBIT_FIND

  uint32_t count = 0;
  if (EnumeratePhysicalDevices(handle_, &count, nullptr) == VK_SUCCESS) devices_.resize(count);
  if (devices_.empty() || EnumeratePhysicalDevices(handle_, &count, devices_.data()) < VK_SUCCESS ||
      count == 0) {
    DestroyInstance(handle_, nullptr);
    fail(ErrorCode::kDevice, "no Vulkan driver found a device; check the driver" SAMEBIT_DEVICE_HINT);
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
