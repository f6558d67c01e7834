#pragma once

#include <map>
#include <mutex>
#include <string>

#include "gpu/device.hpp"
#include "gpu/shader.hpp"

namespace samebit::gpu {

/// A device's compiled shaders. They all have one layout: the parameters, and then the buffers. Any thread
/// may use it.
class Pipelines {
 public:
  explicit Pipelines(const Device& device);

  VkPipeline get(const Shader& shader);
  VkPipelineLayout layout() const { return *layout_; }
  const VkDescriptorSetLayout& set_layout() const { return *set_layout_; }

  /// A file that is missing, damaged or of another driver is passed over. One that never was a pipeline cache
  /// is an error, so that `save` cannot destroy it.
  void load(const std::string& path);
  void save(const std::string& path);

 private:
  Owned<VkPipelineCache> make_cache(std::span<const std::byte> data) const;

  const Device& device_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  std::map<Shader, Owned<VkPipeline>> pipelines_;
};

}  // namespace samebit::gpu
