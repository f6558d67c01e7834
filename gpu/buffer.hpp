#pragma once

#include <cstddef>

#include "gpu/device.hpp"

namespace samebit::gpu {

enum class Memory {
  kDevice,
  kHost,  ///< Mapped. On a device with unified memory, shaders use it in place.
};

/// A buffer with an allocation of its own. It does not outlive its device.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, size_t bytes, Memory memory);

  VkBuffer handle() const { return *buffer_; }
  size_t bytes() const { return bytes_; }
  std::byte* data() const { return mapped_; }
  /// If not, each of the host's reads goes all the way to the memory.
  bool is_cached() const { return is_cached_; }

  /// Lets the device see what the host has written.
  void flush() const;
  /// Lets the host see what the device has written.
  void invalidate() const;

 private:
  const Device* device_ = nullptr;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  size_t bytes_ = 0;
  std::byte* mapped_ = nullptr;
  bool is_coherent_ = true, is_cached_ = true;
};

}  // namespace samebit::gpu
