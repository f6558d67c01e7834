#include "runtime/platform/atomic_file.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/base/failure.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit {

void fail_to_write(const std::string& path, int cause) {
  const bool is_missing = cause == ENOENT || cause == ENOTDIR;
  fail(is_missing ? ErrorCode::kNotFound : ErrorCode::kIo, path, ": cannot be written: ",
       is_missing ? explain_missing_path(path) : std::generic_category().message(cause));
}

// It delegates, so that the destructor cleans up after a failure.
AtomicFile::AtomicFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts)
    : AtomicFile(path) {
  create();
  append(parts);
  finish();
}

AtomicFile AtomicFile::begin(const std::string& path) {
  AtomicFile file(path);
  file.create();
  return file;
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      file_(std::exchange(other.file_, -1)),
      is_stream_(other.is_stream_),
      hidden_(std::exchange(other.hidden_, {})) {}

}  // namespace samebit
