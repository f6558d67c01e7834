#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

namespace samebit {

/// A file that appears whole or not at all. It is written beside its path under a hidden name, and takes
/// the path's place on `commit`; without that it is removed, and whatever was at the path is untouched.
class AtomicFile {
 public:
  /// Writes `parts`, one after another. A path that is a device or a pipe is written directly.
  AtomicFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts);
  AtomicFile(AtomicFile&& other) noexcept;
  ~AtomicFile();

  void commit();

 private:
  std::string path_;
  std::string temporary_;
};

/// Makes a folder and its parents, unless it exists.
void make_folder(const std::string& path);

/// Whether both paths exist and are one file.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace samebit
