#include "gpu/device.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/parameters.hpp"
#include "runtime/base/failure.hpp"

namespace samebit::gpu {
namespace {

constexpr const char* kRunning = "running the model";
constexpr uint32_t kAmd = 0x1002, kNvidia = 0x10DE, kIntel = 0x8086, kApple = 0x106B, kQualcomm = 0x5143,
                   kBroadcom = 0x14E4;

// These are newer than the Vulkan headers of Debian 12.
constexpr int kHoneykrisp = 26;  // Mesa's driver for Apple's GPUs, which gives Mesa as the vendor.
constexpr const char* kShaderFma = "VK_KHR_shader_fma";
struct FmaFeatures {
  uint32_t sType = 1000579000;
  void* pNext = nullptr;
  VkBool32 float16 = VK_FALSE, float32 = VK_FALSE, float64 = VK_FALSE;
};

/// A device's properties and features, with those of the extensions that it has.
struct Inquiry {
  Inquiry(const Instance& vk, VkPhysicalDevice device) {
    vk.GetPhysicalDeviceProperties(device, &all.properties);
    if (all.properties.apiVersion < VK_API_VERSION_1_1) return;
    uint32_t count = 0;
    check(vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr), "listing extensions");
    extensions.resize(count);
    check(vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, extensions.data()),
          "listing extensions");

    const auto ask = [&](const char* extension, auto& structure, void*& chain) {
      if (has(extension)) structure.pNext = std::exchange(chain, &structure);
    };
    all.pNext = &maintenance;
    ask(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, driver, all.pNext);
    ask(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, controls, all.pNext);
    ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot_speeds, all.pNext);
    vk.GetPhysicalDeviceProperties2(device, &all);
    ask(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, float16, features.pNext);
    ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot, features.pNext);
    ask(kShaderFma, fma, features.pNext);
    vk.GetPhysicalDeviceFeatures2(device, &features);
  }

  bool has(const char* name) const {
    return std::any_of(extensions.begin(), extensions.end(), [&](const VkExtensionProperties& extension) {
      return std::strcmp(extension.extensionName, name) == 0;
    });
  }

  std::vector<VkExtensionProperties> extensions;
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceMaintenance3Properties maintenance{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties controls{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceShaderFloat16Int8Features float16{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dot_speeds{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  FmaFeatures fma;
  VkPhysicalDeviceFeatures2 features{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};  ///< It leads to the others.
};

Family family_of(const Inquiry& found) {
  const VkPhysicalDeviceProperties& device = found.all.properties;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return kSoftware;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return kDiscrete;
  switch (static_cast<int>(found.driver.driverID) == kHoneykrisp ? kApple : device.vendorID) {
    case kAmd:
    case kApple:
    case kIntel:
    case kNvidia: return kIntegrated;
    case kQualcomm: return kAdreno;
    case kBroadcom: return kVideoCore;
    default: return kMali;
  }
}

Traits traits_of(const Inquiry& found) {
  const VkPhysicalDeviceProperties& device = found.all.properties;
  const VkPhysicalDeviceLimits& limits = device.limits;
  const VkPhysicalDeviceFloatControlsProperties& controls = found.controls;
  const bool is_cpu = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  Traits traits{.is_cpu = is_cpu,
                .family = family_of(found),
                .stages = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                .is_unified = is_cpu || device.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                .has_float16 = found.float16.shaderFloat16 != 0,
                .has_byte_dot = found.dot.shaderIntegerDotProduct != 0 &&
                                found.dot_speeds.integerDotProduct4x8BitPackedUnsignedAccelerated != 0,
                .float32 = {controls.shaderRoundingModeRTEFloat32 != 0,
                            controls.shaderSignedZeroInfNanPreserveFloat32 != 0,
                            controls.shaderDenormPreserveFloat32 != 0, found.fma.float32 != 0},
                .float16 = {controls.shaderRoundingModeRTEFloat16 != 0,
                            controls.shaderSignedZeroInfNanPreserveFloat16 != 0,
                            controls.shaderDenormPreserveFloat16 != 0, found.fma.float16 != 0},
                .buffers = static_cast<int>(
                    std::min<uint32_t>(limits.maxPerStageDescriptorStorageBuffers, kMostBuffers)),
                // Shaders number elements in 32 bits, with a sign.
                .buffer_range = std::min<size_t>(limits.maxStorageBufferRange, size_t{1} << 30),
                .alignment = static_cast<size_t>(std::max<VkDeviceSize>(
                    {limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment, 64}))};
  // Where the widths cannot be set apart, a shader must declare a mode for both or for neither.
  const auto join = [&](VkShaderFloatControlsIndependence independence, bool FloatControls::*mode) {
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE &&
        traits.float32.*mode != traits.float16.*mode)
      traits.has_float16 = false;
  };
  join(controls.roundingModeIndependence, &FloatControls::nearest_even);
  join(controls.denormBehaviorIndependence, &FloatControls::keeps_subnormals);
  return traits;
}

}  // namespace

DeviceInfo identify(const Instance& instance, int index) {
  const Inquiry found(instance, instance.devices()[index]);
  const VkPhysicalDeviceProperties& device = found.all.properties;
  DeviceInfo info{text("vulkan:", index), device.deviceName};
  info.driver = found.driver.driverName[0] != 0 ? text(found.driver.driverName, ", ", found.driver.driverInfo)
                                                : text("driver ", device.driverVersion);
  constexpr const char* kKinds[] = {"GPU", "integrated GPU", "discrete GPU", "virtual GPU",
                                    "software on the CPU"};
  info.features = {
      kKinds[device.deviceType <= VK_PHYSICAL_DEVICE_TYPE_CPU ? device.deviceType : 0],
      text("Vulkan ", VK_API_VERSION_MAJOR(device.apiVersion), ".", VK_API_VERSION_MINOR(device.apiVersion))};
  return info;
}

bool is_software(const Instance& instance, int index) {
  VkPhysicalDeviceProperties properties{};
  instance.GetPhysicalDeviceProperties(instance.devices()[index], &properties);
  return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

int most_capable_device(const Instance& instance) {
  const auto rank = [&](VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties{};
    instance.GetPhysicalDeviceProperties(device, &properties);
    const VkPhysicalDeviceType type = properties.deviceType;
    return std::tuple(type != VK_PHYSICAL_DEVICE_TYPE_CPU, properties.apiVersion >= VK_API_VERSION_1_1,
                      type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  };
  const std::vector<VkPhysicalDevice>& all = instance.devices();
  const auto is_less = [&](VkPhysicalDevice a, VkPhysicalDevice b) { return rank(a) < rank(b); };
  return static_cast<int>(std::max_element(all.begin(), all.end(), is_less) - all.begin());
}

Device::Device(std::shared_ptr<const Instance> instance, int index) : instance_(std::move(instance)) {
  const Instance& vk = *instance_;
  VkPhysicalDevice physical = vk.devices()[index];
  const Inquiry found(vk, physical);
  properties_ = found.all.properties;
  if (properties_.apiVersion < VK_API_VERSION_1_1)
    fail(ErrorCode::kDevice, "its driver has Vulkan 1.0, and samebit needs 1.1");
  traits_ = traits_of(found);
  largest_allocation_ =
      static_cast<size_t>(std::min<VkDeviceSize>(found.maintenance.maxMemoryAllocationSize, SIZE_MAX));
  vk.GetPhysicalDeviceMemoryProperties(physical, &memory_);

  uint32_t count = 0;
  vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
  while (family_ < count && (families[family_].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++family_;
  if (family_ == count) fail(ErrorCode::kDevice, "it has no queue for compute shaders");
  timestamp_bits_ = families[family_].timestampValidBits;

  std::vector<const char*> extensions;
  for (const char* name :
       {VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
        VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, kShaderFma}) {
    if (found.has(name)) extensions.push_back(name);
  }
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family_, 1, &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = found.features.pNext,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  check(vk.CreateDevice(physical, &info, nullptr, &handle_), "opening the device");
  static_cast<DeviceFunctions&>(*this) = vk.functions_of(handle_);
  GetDeviceQueue(handle_, family_, 0, &queue_);
}

Device::~Device() {
  if (!is_forked()) DestroyDevice(handle_, nullptr);
}

void Device::execute(VkCommandBuffer commands, VkFence fence) const {
  VkResult result = lost_ ? VK_ERROR_DEVICE_LOST : ResetFences(handle_, 1, &fence);
  if (result == VK_SUCCESS) {
    const VkSubmitInfo info{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    const std::lock_guard lock(queue_mutex_);
    result = QueueSubmit(queue_, 1, &info, fence);
  }
  if (result == VK_SUCCESS) result = WaitForFences(handle_, 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_ERROR_DEVICE_LOST) report_loss();
  check(result, kRunning);
}

void Device::report_loss() const {
  lost_ = true;
  report(VK_ERROR_DEVICE_LOST, kRunning);
}

}  // namespace samebit::gpu
