#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

namespace samebit {

/// A file that appears whole or not at all. It takes its path's place on `commit`; without that, whatever was
/// at the path is untouched. Until then it has no name, so that nothing is left however the process ends. On
/// a file system that has no such files, as FAT, it lies beside its path under a hidden name. So it does
/// on Windows, which is told to delete it if the process ends.
class AtomicFile {
 public:
  /// Writes `parts`, one after another. A path that is a device or a pipe is written directly.
  AtomicFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts);
  /// For a file that is written bit by bit: `append` to it, and `finish` it before it is committed.
  static AtomicFile begin(const std::string& path);
  AtomicFile(AtomicFile&& other) noexcept;
  ~AtomicFile();

  void append(std::initializer_list<std::span<const std::byte>> parts);
  void finish();

  /// Trades the file's descriptor for a hidden name, for a caller with more files than it may keep open.
  void close();
  void commit();

 private:
  explicit AtomicFile(std::string path) : path_(std::move(path)) {}

  void create();
  /// Creates the file under a hidden name, or gives the open one such a name.
  void take_hidden_name();

  std::string path_;
  int file_ = -1;  ///< A descriptor, or a handle of Windows, which has only 32 bits that count.
  bool is_stream_ = false;
  std::string hidden_;
};

/// Fails with kNotFound or kIo, for an errno.
[[noreturn]] void fail_to_write(const std::string& path, int cause);

}  // namespace samebit
