#pragma once

#include "gpu/buffer.hpp"

namespace samebit::gpu {

/// A command buffer that is recorded once, and then run any number of times. It sees all that earlier ones
/// wrote, and the host sees all that it writes.
class Commands {
 public:
  /// The last kMarkBytes of `host`, which is the memory that the host shares with these commands, are theirs.
  Commands(const Device& device, const Buffer& host);
  static constexpr size_t kMarkBytes = 16;

  VkCommandBuffer handle() const { return handle_; }
  /// Makes what follows wait for what came before.
  void barrier() const;
  void copy(const Buffer& to, size_t to_offset, const Buffer& from, size_t from_offset, size_t bytes) const;
  void end() const;

  /// Returns when the device is done.
  void run() const;

 private:
  void barrier(VkPipelineStageFlags waiting, VkAccessFlags access) const;

  const Device* device_;
  const Buffer* host_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  VkCommandBuffer handle_ = nullptr;
};

}  // namespace samebit::gpu
