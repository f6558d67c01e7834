#include "runtime/platform/cores.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/platform/win32.hpp"

namespace samebit {
namespace {

/// Windows has its cores in groups of at most this many, and a thread's affinity lies within one group.
constexpr int kGroupSize = 64;

bool has_core(KAFFINITY mask, int id) { return (mask >> id & 1) != 0; }

/// It follows the flags. MinGW's header is older than the field.
int efficiency_class(const PROCESSOR_RELATIONSHIP& core) { return reinterpret_cast<const BYTE*>(&core)[1]; }

std::vector<Core> describe_group(WORD group) {
  std::vector<Core> cores;
  for (int id = 0; id < kGroupSize; ++id) cores.push_back({id, 1, kModestCache});
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationAll, nullptr, &bytes);
  std::vector<std::byte> records(bytes);
  if (!GetLogicalProcessorInformationEx(RelationAll, reinterpret_cast<Record*>(records.data()), &bytes))
    return cores;
  for (DWORD at = 0; at < bytes;) {
    const Record& record = *reinterpret_cast<const Record*>(&records[at]);
    at += record.Size;
    const bool is_core = record.Relationship == RelationProcessorCore;
    if (!is_core && (record.Relationship != RelationCache || record.Cache.Level != 2)) continue;
    const GROUP_AFFINITY& members = is_core ? record.Processor.GroupMask[0] : record.Cache.GroupMask;
    for (Core& core : cores) {
      if (members.Group != group || !has_core(members.Mask, core.id)) continue;
      if (is_core) {
        // Windows only ranks the kinds of core. Intel's small ones have about half the speed of its large
        // ones.
        core.capacity = 1 + efficiency_class(record.Processor);
      } else {
        // A cache above this limit is shared by a cluster of cores.
        core.level2_bytes = std::clamp<size_t>(record.Cache.CacheSize, 128 << 10, 2048 << 10);
      }
    }
  }
  return cores;
}

}  // namespace

std::vector<Core> allowed_cores() {
  GROUP_AFFINITY allowed{};
  if (!GetThreadGroupAffinity(GetCurrentThread(), &allowed)) return {};
  std::vector<Core> cores = describe_group(allowed.Group);
  std::erase_if(cores, [&](const Core& core) { return !has_core(allowed.Mask, core.id); });
  return cores;
}

OnCores::OnCores(std::span<const int> ids) {
  if (ids.empty()) return;
  KAFFINITY chosen = 0;
  for (const int id : ids) chosen |= KAFFINITY{1} << id;
  const KAFFINITY before = SetThreadAffinityMask(GetCurrentThread(), chosen);
  std::memcpy(before_, &before, sizeof before);
  has_moved_ = before != 0;
}

OnCores::~OnCores() {
  if (!has_moved_) return;
  KAFFINITY before = 0;
  std::memcpy(&before, before_, sizeof before);
  SetThreadAffinityMask(GetCurrentThread(), before);
}

}  // namespace samebit
