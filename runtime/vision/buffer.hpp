#pragma once

#include "runtime/base/tensor.hpp"

namespace samebit::frames {

/// Aligned memory that only grows, so that frames of a steady size allocate nothing.
class Buffer {
 public:
  /// Room for `count` elements, which hold anything if that is more than before.
  template <class T>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

 private:
  [[gnu::noinline]] void* take_bytes(size_t bytes) {
    if (bytes > bytes_ || !memory_) {
      memory_.reset();
      memory_ = allocate_aligned(bytes);
      bytes_ = bytes;
    }
    return memory_.get();
  }

  std::shared_ptr<std::byte> memory_;
  size_t bytes_ = 0;
};

}  // namespace samebit::frames
