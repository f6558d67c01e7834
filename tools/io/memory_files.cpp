#include "tools/io/memory_files.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/base/limits.hpp"
#include "runtime/base/tensor.hpp"

namespace samebit {
namespace {

thread_local const MemoryFiles* in_force = nullptr;

}  // namespace

MappedFile copy_as_file(std::span<const std::byte> bytes, const std::string& label) {
  require(!bytes.empty(), label, ": the file is empty; the download or export that made it failed");
  require_within(Limit::kFileBytes, bytes.size(), label, ": the file has ", bytes.size(), " bytes");
  // Like a mapped file, it does not count against the memory limit.
  void* copy = nullptr;
  if (posix_memalign(&copy, kAlignment, bytes.size()) != 0)
    fail(ErrorCode::kOutOfMemory, label, ": out of memory: a copy needs ", bytes.size(), " bytes");
  std::memcpy(copy, bytes.data(), bytes.size());
  return {{static_cast<const std::byte*>(copy), bytes.size()}, std::shared_ptr<void>(copy, std::free)};
}

MemoryFiles::MemoryFiles() : outer_(std::exchange(in_force, this)) {}

MemoryFiles::~MemoryFiles() { in_force = outer_; }

void MemoryFiles::add(const std::string& name, std::span<const std::byte> bytes) {
  files_[name] = copy_as_file(bytes, name);
}

MappedFile MemoryFiles::find_or_map(const std::string& path) {
  return in_force && in_force->files_.contains(path) ? in_force->files_.at(path) : map_file(path);
}

}  // namespace samebit
