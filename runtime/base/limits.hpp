#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "runtime/base/failure.hpp"
#include "runtime/base/shape.hpp"
#include "samebit/limits.hpp"

/// The limits on what a file may ask for. Like the floating-point mode, they belong to the calling thread:
/// an entry point opens a LimitScope, and the readers, shape rules and allocations below it obey that.
/// Outside any scope the defaults hold, and memory is limited only for each allocation on its own.
namespace samebit {

/// Those of the public Limits, then those that only the converter and the tools meet.
enum class Limit { kFileBytes, kNodes, kRank, kMemoryBytes, kLoopRounds, kNesting, kImagePixels };
inline constexpr int kLimitCount = static_cast<int>(Limit::kImagePixels) + 1;

/// As every interface spells it, such as "memory_bytes".
const char* name_of(Limit limit);

/// A value for each limit, and the memory that has been allocated under them and not yet freed.
class ResourceLimits {
 public:
  explicit ResourceLimits(const Limits& limits = {});

  /// Fails on a value that is more than samebit can handle.
  void set(Limit limit, uint64_t value);
  uint64_t operator[](Limit limit) const { return values_[static_cast<size_t>(limit)]; }
  const std::shared_ptr<std::atomic<uint64_t>>& bytes_in_use() const { return bytes_in_use_; }

 private:
  std::array<uint64_t, kLimitCount> values_{};
  std::shared_ptr<std::atomic<uint64_t>> bytes_in_use_;
};

/// Puts limits in force on this thread. It allocates nothing.
class LimitScope {
 public:
  explicit LimitScope(const ResourceLimits& resource_limits);
  explicit LimitScope(const ResourceLimits&&) = delete;
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;
  ~LimitScope();

 private:
  const ResourceLimits* outer_;
};

uint64_t current_limit(Limit limit);
Limits current_limits();

/// Fails with kLimit. The message is `what`, then the limit's name and value.
[[noreturn]] void fail_limit(Limit limit, const std::string& what);

template <class... Parts>
void require_within(Limit limit, uint64_t amount, const Parts&... what) {
  if (amount > current_limit(limit)) fail_limit(limit, text(what...));
}

/// Holds a tensor to the limits on rank and memory, whether or not it is ever stored. Extents that are 0 or
/// dynamic count as 1, which bounds the strides and loops of an empty tensor too.
void check_tensor_limits(DataType type, const Shape& shape);

/// Holds the parts of a graph to the memory limit as they are made. A few bytes of a file can name one long
/// list a million times.
class GraphSize {
 public:
  void add(size_t bytes);

 private:
  uint64_t bytes_ = 0;
};

/// Memory from `allocate_aligned` counts against the limits that were in force, until it is freed. This
/// stops it counting earlier, for memory that has become the caller's.
void stop_counting(const std::shared_ptr<const void>& memory);

}  // namespace samebit
