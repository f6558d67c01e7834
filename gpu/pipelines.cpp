#include "gpu/pipelines.hpp"

#include <cstring>

#include "runtime/base/failure.hpp"
#include "runtime/format/header.hpp"
#include "runtime/platform/atomic_file.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit::gpu {
namespace {

constexpr const char* kCompiling = "compiling a shader";
constexpr const char* kCaching = "using the pipeline cache";

/// Comes before the driver's data, which some drivers trust without a check.
struct CacheHeader {
  std::array<char, 8> magic = {'S', 'B', 'I', 'T', 'P', 'I', 'P', 'E'};
  uint64_t checksum = 0;
  uint32_t vendor = 0, device = 0, driver = 0, pointer_bytes = sizeof(void*);
  std::array<uint8_t, VK_UUID_SIZE> cache_id{};

  CacheHeader(const VkPhysicalDeviceProperties& properties, std::span<const std::byte> data)
      : checksum(hash_bytes(data)),
        vendor(properties.vendorID),
        device(properties.deviceID),
        driver(properties.driverVersion) {
    std::memcpy(cache_id.data(), properties.pipelineCacheUUID, VK_UUID_SIZE);
  }
};

/// Empty where there is none.
MappedFile map_cache(const std::string& path) {
  if (size_of_file(path) == 0) return {};
  MappedFile file = map_file(path);
  const CacheHeader any({}, {});
  if (std::memcmp(file.bytes.data(), any.magic.data(), std::min(any.magic.size(), file.bytes.size())) != 0)
    fail(ErrorCode::kInvalidArgument, path,
         ": this is not a pipeline cache, and would be overwritten; name a new file");
  return file;
}

}  // namespace

Pipelines::Pipelines(const Device& device) : device_(device), cache_(make_cache({})) {
  std::vector<VkDescriptorSetLayoutBinding> bindings(device.traits().buffers + 1);
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    bindings[i] = {i, i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                   VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
                                            static_cast<uint32_t>(bindings.size()), bindings.data()};
  set_layout_ =
      device.make(device.CreateDescriptorSetLayout, device.DestroyDescriptorSetLayout, set, kCompiling);
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushedBytes};
  const VkPipelineLayoutCreateInfo layout{
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &*set_layout_, 1, &pushed};
  layout_ = device.make(device.CreatePipelineLayout, device.DestroyPipelineLayout, layout, kCompiling);
}

VkPipeline Pipelines::get(const Shader& shader) {
  const std::lock_guard lock(mutex_);
  if (const auto found = pipelines_.find(shader); found != pipelines_.end()) return *found->second;

  Traits traits = device_.traits();
  if (!shader.uses_fma_extension) traits.float32.has_fma = traits.float16.has_fma = false;
  const std::vector<uint32_t> code = link(module_spirv(), shader.hooks, shader.is_exact ? &traits : nullptr);
  const VkShaderModuleCreateInfo source{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                        code.size() * sizeof(uint32_t), code.data()};
  const auto module =
      device_.make(device_.CreateShaderModule, device_.DestroyShaderModule, source, kCompiling);

  std::vector<VkSpecializationMapEntry> entries;
  std::vector<uint32_t> values;
  for (const auto& [id, value] : shader.constants) {
    entries.push_back({id, static_cast<uint32_t>(values.size() * sizeof(value)), sizeof(value)});
    values.push_back(value);
  }
  const VkSpecializationInfo constants{static_cast<uint32_t>(entries.size()), entries.data(),
                                       values.size() * sizeof(uint32_t), values.data()};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                *module, "main", &constants},
      .layout = *layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(device_.CreateComputePipelines(device_.handle(), *cache_, 1, &info, nullptr, &pipeline), kCompiling);
  return *pipelines_.emplace(shader, Owned(device_.handle(), pipeline, device_.DestroyPipeline))
              .first->second;
}

Owned<VkPipelineCache> Pipelines::make_cache(std::span<const std::byte> data) const {
  const VkPipelineCacheCreateInfo info{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, data.size(),
                                       data.data()};
  return device_.make(device_.CreatePipelineCache, device_.DestroyPipelineCache, info, kCaching);
}

void Pipelines::load(const std::string& path) {
  const MappedFile file = map_cache(path);
  if (file.bytes.size() <= sizeof(CacheHeader)) return;
  const std::span data = file.bytes.subspan(sizeof(CacheHeader));
  const CacheHeader expected(device_.properties(), data);
  if (std::memcmp(file.bytes.data(), &expected, sizeof(expected)) != 0) return;
  const Owned<VkPipelineCache> loaded = make_cache(data);
  const std::lock_guard lock(mutex_);
  check(device_.MergePipelineCaches(device_.handle(), *cache_, 1, &*loaded), kCaching);
}

void Pipelines::save(const std::string& path) {
  const std::lock_guard lock(mutex_);
  size_t size = 0;
  check(device_.GetPipelineCacheData(device_.handle(), *cache_, &size, nullptr), kCaching);
  std::vector<std::byte> file(sizeof(CacheHeader) + size);
  check(device_.GetPipelineCacheData(device_.handle(), *cache_, &size, file.data() + sizeof(CacheHeader)),
        kCaching);
  file.resize(sizeof(CacheHeader) + size);
  const CacheHeader header(device_.properties(), std::span(file).subspan(sizeof(CacheHeader)));
  std::memcpy(file.data(), &header, sizeof(header));

  const MappedFile old = map_cache(path);
  if (std::equal(file.begin(), file.end(), old.bytes.begin(), old.bytes.end())) return;
  try {
    AtomicFile(path, {file}).commit();
  } catch (const Failure& failure) {
    fail(ErrorCode::kIo, failure.what());
  }
}

}  // namespace samebit::gpu
