// A Vulkan driver that passes lavapipe off as other devices, for test_vulkan.py. It lies below the validation
// layer, which therefore holds samebit to the limits that are claimed here. STAND_IN lists what to change:
//
//   minimal     Vulkan 1.1 with no extension, no optional type, and the least limits that it allows
//   discrete    a discrete GPU, with memory that the host cannot map, and host memory that is not coherent
//   integrated  an integrated GPU
//   broadcom    has that vendor
//   uncached    has no memory that the host caches
//   dotting     says that its dot products of bytes are done in hardware
//   misdotting  the same, but takes the bytes as signed
//   fusing      has VK_KHR_shader_fma, whose instruction is lavapipe's fma(), and breaks GLSL's fma()
//   miswidening widens fp16 numbers wrongly
//   flushing    flushes subnormals
//   truncating  rounds towards zero
//   old         has only Vulkan 1.0
//   small       has no room for an allocation above 4 MB
//   lost        is lost at its eighth submission
//   killed      does not run that submission, and says nothing
//   impatient   is lost when a submission has more than 100 work groups

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <spirv/unified1/GLSL.std.450.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <spirv/unified1/spirv.hpp>
#include <string_view>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace {

bool is(const char* word) {
  const char* words = std::getenv("STAND_IN");
  return words && std::strstr(words, word);
}

template <class Function>
Function entry(const char* name) {
  static void* const lavapipe = dlopen("libvulkan_lvp.so", RTLD_NOW);
  return reinterpret_cast<Function>(dlsym(lavapipe, name));
}

/// lavapipe's own form of the function that kWrapper stands in for.
template <auto kWrapper>
decltype(kWrapper) real = nullptr;

/// lavapipe's threads keep the floating-point mode in which they are started.
template <class Body>
VkResult in_device_mode(const Body& body) {
  std::fenv_t saved;
  std::fegetenv(&saved);
  if (is("truncating")) std::fesetround(FE_TOWARDZERO);
#if defined(__x86_64__)
  if (is("flushing")) _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
  const VkResult result = body();
  std::fesetenv(&saved);
  return result;
}

VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  return in_device_mode([&] { return real<EnumeratePhysicalDevices>(instance, count, devices); });
}

constexpr std::string_view kFmaExtension = "VK_KHR_shader_fma";
constexpr uint32_t kFmaFeatures = 1000579000, kCapabilityFma = 6030, kOpFma = 4427;

/// The structure of a type in a chain, or null.
void* find(void* chain, uint32_t type) {
  auto* each = static_cast<VkBaseOutStructure*>(chain);
  while (each && static_cast<uint32_t>(each->sType) != type) each = each->pNext;
  return each;
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
  std::vector extensions(info->ppEnabledExtensionNames,
                         info->ppEnabledExtensionNames + info->enabledExtensionCount);
  std::erase(extensions, kFmaExtension);
  VkDeviceCreateInfo plain = *info;
  plain.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  plain.ppEnabledExtensionNames = extensions.data();
  return in_device_mode([&] { return real<CreateDevice>(physical, &plain, allocator, device); });
}

VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                            const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> code(info->pCode, info->pCode + kHeaderWords);
  uint32_t glsl = 0;
  for (size_t at = kHeaderWords; at < info->codeSize / sizeof(uint32_t);
       at += info->pCode[at] >> spv::WordCountShift) {
    std::vector<uint32_t> words(info->pCode + at,
                                info->pCode + at + (info->pCode[at] >> spv::WordCountShift));
    uint32_t op = words[0] & spv::OpCodeMask;
    if (op == spv::OpExtInstImport) glsl = words[1];
    if (op == spv::OpCapability && words[1] == kCapabilityFma) continue;
    if (op == spv::OpUDot && is("misdotting")) op = spv::OpSDot;
    if (op == spv::OpExtInst && words[4] == GLSLstd450UnpackHalf2x16 && is("miswidening"))
      words[4] = GLSLstd450UnpackUnorm2x16;
    if (op == spv::OpExtInst && words[4] == GLSLstd450Fma && is("fusing")) words[4] = GLSLstd450FMix;
    if (op == kOpFma) {
      op = spv::OpExtInst;
      words.insert(words.begin() + 3, {glsl, GLSLstd450Fma});
    }
    words[0] = static_cast<uint32_t>(words.size()) << spv::WordCountShift | op;
    code.insert(code.end(), words.begin(), words.end());
  }
  VkShaderModuleCreateInfo changed = *info;
  changed.codeSize = code.size() * sizeof(uint32_t);
  changed.pCode = code.data();
  return real<CreateShaderModule>(device, &changed, allocator, module);
}

void disguise(VkPhysicalDeviceProperties& device) {
  if (is("discrete")) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (is("integrated")) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (is("broadcom")) device.vendorID = 0x14E4;
  if (is("old")) device.apiVersion = VK_API_VERSION_1_0;
  if (!is("minimal")) return;
  device.apiVersion = VK_API_VERSION_1_1;
  VkPhysicalDeviceLimits& limits = device.limits;
  limits.maxUniformBufferRange = limits.maxComputeSharedMemorySize = 16384;
  limits.maxStorageBufferRange = 1 << 27;
  limits.maxMemoryAllocationCount = 4096;
  limits.maxBoundDescriptorSets = limits.maxPerStageDescriptorStorageBuffers = 4;
  limits.maxDescriptorSetStorageBuffers = 24;
  limits.maxPerStageDescriptorUniformBuffers = 12;
  limits.maxComputeWorkGroupInvocations = limits.maxComputeWorkGroupSize[0] =
      limits.maxComputeWorkGroupSize[1] = 128;
  limits.maxComputeWorkGroupSize[2] = 64;
  for (uint32_t& count : limits.maxComputeWorkGroupCount) count = 65535;
  limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment =
      limits.nonCoherentAtomSize = 256;
}

void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real<GetPhysicalDeviceProperties>(device, properties);
  disguise(*properties);
}

void GetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  real<GetPhysicalDeviceProperties2>(device, all);
  disguise(all->properties);
  if (auto* dots = static_cast<VkPhysicalDeviceShaderIntegerDotProductProperties*>(
          find(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)))
    dots->integerDotProduct4x8BitPackedUnsignedAccelerated = is("dotting");
}

void disguise(VkPhysicalDeviceFeatures& features) {
  if (is("minimal")) features = {.robustBufferAccess = VK_TRUE};
}

void GetPhysicalDeviceFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures* features) {
  real<GetPhysicalDeviceFeatures>(device, features);
  disguise(*features);
}

void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  real<GetPhysicalDeviceFeatures2>(device, all);
  disguise(all->features);
  // Its members for 16 and 32 bits lie where these two do.
  if (auto* fma = static_cast<VkPhysicalDeviceShaderFloat16Int8Features*>(find(all, kFmaFeatures)))
    fma->shaderFloat16 = fma->shaderInt8 = is("fusing");
}

VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char* layer, uint32_t* count,
                                            VkExtensionProperties* extensions) {
  std::vector<VkExtensionProperties> all;
  if (!is("minimal")) {
    uint32_t own = 0;
    real<EnumerateDeviceExtensionProperties>(device, layer, &own, nullptr);
    all.resize(own);
    real<EnumerateDeviceExtensionProperties>(device, layer, &own, all.data());
  }
  if (is("fusing"))
    kFmaExtension.copy(all.emplace_back(VkExtensionProperties{{}, 1}).extensionName, kFmaExtension.size());
  if (extensions) std::copy_n(all.begin(), std::min<size_t>(*count, all.size()), extensions);
  *count = static_cast<uint32_t>(all.size());
  return VK_SUCCESS;
}

void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  real<GetPhysicalDeviceMemoryProperties>(device, memory);
  if (is("uncached")) memory->memoryTypes[0].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  if (!is("discrete")) return;
  memory->memoryTypeCount = 3;
  memory->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  memory->memoryTypes[1] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
  memory->memoryTypes[2] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
}

void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  real<GetBufferMemoryRequirements>(device, buffer, needs);
  if (is("discrete")) needs->memoryTypeBits = 7;
}

/// The host's view of memory that is not coherent. Only a flush or an invalidation brings the two together.
struct Shadow {
  std::vector<char> bytes;
  void* device = nullptr;
};
std::mutex mutex;
std::map<VkDeviceMemory, Shadow> shadows;

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                        const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  if (is("small") && info->allocationSize > 4 << 20) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo plain = *info;
  plain.memoryTypeIndex = 0;
  const VkResult result = real<AllocateMemory>(device, &plain, allocator, memory);
  const std::lock_guard lock(mutex);
  if (result == VK_SUCCESS && info->memoryTypeIndex == 2)
    shadows[*memory].bytes.resize(info->allocationSize, 0x35);
  return result;
}

void FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  const std::lock_guard lock(mutex);
  shadows.erase(memory);
  real<FreeMemory>(device, memory, allocator);
}

VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void** address) {
  const VkResult result = real<MapMemory>(device, memory, offset, size, flags, address);
  const std::lock_guard lock(mutex);
  if (shadows.contains(memory)) {
    shadows[memory].device = *address;
    *address = shadows[memory].bytes.data();
  }
  return result;
}

/// samebit names one whole allocation at a time.
VkResult synchronise(const VkMappedMemoryRange* range, bool to_device) {
  const std::lock_guard lock(mutex);
  auto& [bytes, device] = shadows.at(range->memory);
  std::memcpy(to_device ? device : bytes.data(), to_device ? bytes.data() : device, bytes.size());
  return VK_SUCCESS;
}

VkResult FlushMappedMemoryRanges(VkDevice, uint32_t, const VkMappedMemoryRange* range) {
  return synchronise(range, true);
}

VkResult InvalidateMappedMemoryRanges(VkDevice, uint32_t, const VkMappedMemoryRange* range) {
  return synchronise(range, false);
}

std::map<VkCommandBuffer, uint32_t> groups;

VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
  const std::lock_guard lock(mutex);
  groups[commands] = 0;
  return real<BeginCommandBuffer>(commands, info);
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  const std::lock_guard lock(mutex);
  groups[commands] += x * y * z;
  real<CmdDispatch>(commands, x, y, z);
}

VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  if (is("impatient")) {
    const std::lock_guard lock(mutex);
    if (groups.at(submissions->pCommandBuffers[0]) > 100) return VK_ERROR_DEVICE_LOST;
  }
  static std::atomic<int> number = 0;
  const bool fails = ++number == 8;
  if (fails && is("lost")) return VK_ERROR_DEVICE_LOST;
  return real<QueueSubmit>(queue, fails && is("killed") ? 0 : count, submissions, fence);
}

PFN_vkVoidFunction wrapped(std::string_view name, PFN_vkVoidFunction function);

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  return wrapped(name, real<GetDeviceProcAddr>(device, name));
}

PFN_vkVoidFunction wrapped(std::string_view name, PFN_vkVoidFunction function) {
#define WRAP(wrapper)                                            \
  if (function && name == "vk" #wrapper) {                       \
    real<wrapper> = reinterpret_cast<PFN_vk##wrapper>(function); \
    return reinterpret_cast<PFN_vkVoidFunction>(wrapper);        \
  }
  WRAP(EnumeratePhysicalDevices)
  WRAP(CreateDevice)
  WRAP(CreateShaderModule)
  WRAP(GetPhysicalDeviceProperties)
  WRAP(GetPhysicalDeviceProperties2)
  WRAP(GetPhysicalDeviceFeatures)
  WRAP(GetPhysicalDeviceFeatures2)
  WRAP(EnumerateDeviceExtensionProperties)
  WRAP(GetPhysicalDeviceMemoryProperties)
  WRAP(GetBufferMemoryRequirements)
  WRAP(AllocateMemory)
  WRAP(FreeMemory)
  WRAP(MapMemory)
  WRAP(FlushMappedMemoryRanges)
  WRAP(InvalidateMappedMemoryRanges)
  WRAP(BeginCommandBuffer)
  WRAP(CmdDispatch)
  WRAP(QueueSubmit)
  WRAP(GetDeviceProcAddr)
  return function;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] VkResult vk_icdNegotiateLoaderICDInterfaceVersion(
    uint32_t* version) {
  return entry<decltype(&vk_icdNegotiateLoaderICDInterfaceVersion)>(__func__)(version);
}

extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance,
                                                                                       const char* name) {
  return wrapped(name, entry<PFN_vkGetInstanceProcAddr>(__func__)(instance, name));
}
