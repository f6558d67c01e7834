#include "runtime/base/limits.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/base/tensor.hpp"

namespace samebit {
namespace {

struct LimitInfo {
  const char* name;
  uint64_t initial;
  uint64_t highest;
};

constexpr Limits kDefaults;
static_assert(kDefaults.rank == kMaxRank);

/// The highest values are what the code is safe for: ids are 32-bit, offsets into tensors are multiplied by
/// pads and thread counts unchecked, and each level of nesting takes some kilobytes of stack.
constexpr std::array<LimitInfo, kLimitCount> kLimits = {{
    {"file_bytes", kDefaults.file_bytes, UINT64_MAX},
    {"nodes", kDefaults.nodes, uint64_t{1} << 24},
    {"rank", kDefaults.rank, kMaxRank},
    {"memory_bytes", kDefaults.memory_bytes, uint64_t{1} << 40},
    {"loop_rounds", kDefaults.loop_rounds, UINT64_MAX},
    {"nesting", 32, 128},
    {"image_pixels", uint64_t{1} << 28, uint64_t{1} << 40},
}};

const LimitInfo& info_of(Limit limit) { return kLimits[static_cast<size_t>(limit)]; }

/// With 32-bit addresses, sizes must leave room to be added without overflow.
constexpr uint64_t addressable(Limit limit, uint64_t value) {
  const bool is_bytes = limit == Limit::kMemoryBytes || limit == Limit::kFileBytes;
  return sizeof(size_t) < sizeof(uint64_t) && is_bytes ? std::min(value, uint64_t{1} << 30) : value;
}

thread_local const ResourceLimits* in_force = nullptr;

/// Frees aligned memory, and takes it off the account that it was put on.
struct Release {
  std::shared_ptr<std::atomic<uint64_t>> account;
  size_t bytes;

  void settle() {
    if (const auto open = std::exchange(account, nullptr)) *open -= bytes;
  }
  void operator()(std::byte* memory) {
    ::operator delete (memory, std::align_val_t{kAlignment});
    settle();
  }
};

}  // namespace

const char* name_of(Limit limit) { return info_of(limit).name; }

ResourceLimits::ResourceLimits(const Limits& limits)
    : bytes_in_use_(std::make_shared<std::atomic<uint64_t>>()) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i] = kLimits[i].initial;
  set(Limit::kFileBytes, limits.file_bytes);
  set(Limit::kNodes, limits.nodes);
  set(Limit::kRank, limits.rank);
  set(Limit::kMemoryBytes, limits.memory_bytes);
  set(Limit::kLoopRounds, limits.loop_rounds);
}

void ResourceLimits::set(Limit limit, uint64_t value) {
  if (value > info_of(limit).highest) {
    fail(ErrorCode::kInvalidArgument, "the limit ", name_of(limit), " can be at most ",
         info_of(limit).highest, "; given ", value);
  }
  values_[static_cast<size_t>(limit)] = addressable(limit, value);
}

LimitScope::LimitScope(const ResourceLimits& resource_limits)
    : outer_(std::exchange(in_force, &resource_limits)) {}

LimitScope::~LimitScope() { in_force = outer_; }

uint64_t current_limit(Limit limit) {
  return in_force ? (*in_force)[limit] : addressable(limit, info_of(limit).initial);
}

Limits current_limits() {
  return {current_limit(Limit::kFileBytes), current_limit(Limit::kNodes), current_limit(Limit::kRank),
          current_limit(Limit::kMemoryBytes), current_limit(Limit::kLoopRounds)};
}

void fail_limit(Limit limit, const std::string& what) {
  const uint64_t value = current_limit(limit);
  fail(ErrorCode::kLimit, what, ", beyond the limit ", name_of(limit), "=", value,
       value < addressable(limit, info_of(limit).highest) ? "; raise that limit if this is meant" : "");
}

void check_tensor_limits(DataType type, const Shape& shape) {
  require_within(Limit::kRank, shape.rank(), "a tensor of shape ", shape, " has too many axes");
  uint64_t bytes = size_of(type);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) bytes = UINT64_MAX;
  }
  require_within(Limit::kMemoryBytes, bytes, "a ", type, " tensor of shape ", shape, " is too large");
}

void GraphSize::add(size_t bytes) {
  bytes_ += bytes;
  require_within(Limit::kMemoryBytes, bytes_, "the graph alone takes ", bytes_, " bytes or more");
}

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  Release release{in_force ? in_force->bytes_in_use() : nullptr, bytes};
  const uint64_t in_use = release.account ? release.account->load() : 0;
  require_within(Limit::kMemoryBytes, std::max(bytes + in_use, uint64_t{bytes}), "it needs ", bytes,
                 " bytes of memory on top of ", in_use);
  std::byte* memory = nullptr;
  try {
    memory = static_cast<std::byte*>(::operator new (bytes, std::align_val_t{kAlignment}));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kOutOfMemory, "out of memory: it needs ", bytes, " bytes on top of ", in_use);
  }
  if (release.account) *release.account += bytes;
  return {memory, std::move(release)};
}

void stop_counting(const std::shared_ptr<const void>& memory) {
  if (auto* release = std::get_deleter<Release>(memory)) release->settle();
}

}  // namespace samebit
