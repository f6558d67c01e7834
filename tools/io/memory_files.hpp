#pragma once

#include <map>
#include <string>

#include "runtime/platform/mapped_file.hpp"

/// Bytes that stand in for files, so that what Python has in memory needs no temporary file.
namespace samebit {

/// A copy of the bytes, as `map_file` would give a file of them, or refuse it. Messages begin with `label`.
MappedFile copy_as_file(std::span<const std::byte> bytes, const std::string& label);

/// While it lives, this thread's readers of tensors and images find these names before any path.
class MemoryFiles {
 public:
  MemoryFiles();
  ~MemoryFiles();
  MemoryFiles(const MemoryFiles&) = delete;
  MemoryFiles& operator=(const MemoryFiles&) = delete;

  void add(const std::string& name, std::span<const std::byte> bytes);

  /// The file of that name, or else `map_file`.
  static MappedFile find_or_map(const std::string& path);

 private:
  const MemoryFiles* outer_;
  std::map<std::string, MappedFile> files_;
};

}  // namespace samebit
