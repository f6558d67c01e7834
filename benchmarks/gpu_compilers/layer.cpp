// A Vulkan layer that reports what the driver's compiler made of each compute pipeline, in any program. For
// each, it prints these lines:
//
//   pipeline HANDLE
//   statistic NAME=VALUE   as many as the driver has
//   listing NAME           then each line of that listing, after a "|"

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <cinttypes>
#include <cstdio>
#include <sstream>
#include <string_view>
#include <vector>

namespace {

PFN_vkGetInstanceProcAddr next_in_instance = nullptr;
PFN_vkGetDeviceProcAddr next_in_device = nullptr;

#define NEXT(device, name) reinterpret_cast<PFN_vk##name>(next_in_device(device, "vk" #name))

/// Takes this layer's link off the chain that the loader has put among the structures.
template <class Info>
auto* take_link(const void* structures, VkStructureType type) {
  auto* info = static_cast<Info*>(const_cast<void*>(structures));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO)
    info = static_cast<Info*>(const_cast<void*>(info->pNext));
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
  next_in_instance =
      take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  return reinterpret_cast<PFN_vkCreateInstance>(next_in_instance(nullptr, "vkCreateInstance"))(
      info, allocator, instance);
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
  const auto* link =
      take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  next_in_device = link->pfnNextGetDeviceProcAddr;
  std::vector extensions(info->ppEnabledExtensionNames,
                         info->ppEnabledExtensionNames + info->enabledExtensionCount);
  extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      const_cast<void*>(info->pNext), VK_TRUE};
  VkDeviceCreateInfo extended = *info;
  extended.pNext = &feature;
  extended.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  extended.ppEnabledExtensionNames = extensions.data();
  return reinterpret_cast<PFN_vkCreateDevice>(link->pfnNextGetInstanceProcAddr(nullptr, "vkCreateDevice"))(
      physical, &extended, allocator, device);
}

void print_statistics(VkDevice device, const VkPipelineExecutableInfoKHR& executable) {
  const auto get = NEXT(device, GetPipelineExecutableStatisticsKHR);
  uint32_t count = 0;
  get(device, &executable, &count, nullptr);
  std::vector<VkPipelineExecutableStatisticKHR> all(count,
                                                    {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  get(device, &executable, &count, all.data());
  for (const VkPipelineExecutableStatisticKHR& each : all) {
    const double value = each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR ? each.value.f64
                         : each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR
                             ? each.value.b32
                             : static_cast<double>(each.value.i64);
    std::printf("statistic %s=%.9g\n", each.name, value);
  }
}

void print_listings(VkDevice device, const VkPipelineExecutableInfoKHR& executable) {
  const auto get = NEXT(device, GetPipelineExecutableInternalRepresentationsKHR);
  uint32_t count = 0;
  get(device, &executable, &count, nullptr);
  std::vector<VkPipelineExecutableInternalRepresentationKHR> all(
      count, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
  get(device, &executable, &count, all.data());  // Their sizes.
  std::vector<std::string> texts(count);
  for (uint32_t i = 0; i < count; ++i) {
    texts[i].resize(all[i].dataSize);
    all[i].pData = texts[i].data();
  }
  get(device, &executable, &count, all.data());
  for (uint32_t i = 0; i < count; ++i) {
    std::printf("listing %s\n", all[i].name);
    std::istringstream lines(texts[i].substr(0, texts[i].find('\0')));
    for (std::string line; std::getline(lines, line);) std::printf("|%s\n", line.c_str());
  }
}

VkResult CreateComputePipelines(VkDevice device, VkPipelineCache /*cache*/, uint32_t count,
                                const VkComputePipelineCreateInfo* infos,
                                const VkAllocationCallbacks* allocator, VkPipeline* pipelines) {
  for (uint32_t i = 0; i < count; ++i) {
    VkComputePipelineCreateInfo info = infos[i];
    info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                  VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    const VkResult result =
        NEXT(device, CreateComputePipelines)(device, VK_NULL_HANDLE, 1, &info, allocator, &pipelines[i]);
    if (result != VK_SUCCESS) return result;
    std::printf("pipeline %p\n", static_cast<void*>(pipelines[i]));
    const VkPipelineExecutableInfoKHR executable{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr,
                                                 pipelines[i]};
    print_statistics(device, executable);
    print_listings(device, executable);
    std::fflush(stdout);
  }
  return VK_SUCCESS;
}

PFN_vkVoidFunction own(std::string_view name);

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  return own(name) ? own(name) : next_in_device(device, name);
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char* name) {
  return own(name) ? own(name) : next_in_instance(instance, name);
}

PFN_vkVoidFunction own(std::string_view name) {
#define OWN(function) \
  if (name == "vk" #function) return reinterpret_cast<PFN_vkVoidFunction>(function);
  OWN(CreateInstance)
  OWN(CreateDevice)
  OWN(CreateComputePipelines)
  OWN(GetDeviceProcAddr)
  OWN(GetInstanceProcAddr)
  return nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* pVersionStruct) {
  pVersionStruct->pfnGetInstanceProcAddr = GetInstanceProcAddr;
  pVersionStruct->pfnGetDeviceProcAddr = GetDeviceProcAddr;
  return VK_SUCCESS;
}
