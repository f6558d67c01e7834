#include "tools/files/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "runtime/graph/failure.hpp"
#include "runtime/platform/mapped_file.hpp"

namespace samebit {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  const bool is_missing = cause == ENOENT || cause == ENOTDIR;
  fail(is_missing ? ErrorCode::kNotFound : ErrorCode::kIo, path, ": cannot be written: ",
       is_missing ? explain_missing_path(path) : std::generic_category().message(cause));
}

/// Creates a file beside `path` under a name that is not in use. Unlike mkstemp, it honours the umask.
int create_beside(const std::string& path, std::string& name) {
  static std::atomic<int> counter = 0;
  while (true) {
    name = fs::path(path).replace_filename(text(".samebit-", getpid(), "-", counter++, ".tmp"));
    const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 || errno != EEXIST) return file;
  }
}

/// Returns 0, or the errno of the failure.
int write_all(int file, std::initializer_list<std::span<const std::byte>> parts) {
  for (std::span<const std::byte> part : parts) {
    while (!part.empty()) {
      const ssize_t written = write(file, part.data(), part.size());
      if (written < 0 && errno != EINTR) return errno;
      if (written > 0) part = part.subspan(written);
    }
  }
  return 0;
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts)
    : path_(path) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output path is empty; name a file");
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) fail(ErrorCode::kIo, path, ": this is a folder; name a file to write");
  const bool is_stream = exists && !S_ISREG(old.st_mode);
  // A link keeps pointing where it did, at the new contents.
  if (exists && !is_stream && fs::is_symlink(path)) path_ = fs::canonical(path);

  const int file = is_stream ? open(path.c_str(), O_WRONLY | O_CLOEXEC) : create_beside(path_, temporary_);
  if (file < 0) fail_to_write(path, errno);
  if (exists && !is_stream) fchmod(file, old.st_mode & 0777);
  int cause = write_all(file, parts);
  // Otherwise a power cut could leave the new name on an empty file.
  if (cause == 0 && !is_stream && fsync(file) != 0) cause = errno;
  if (close(file) != 0 && cause == 0) cause = errno;
  if (cause != 0) {
    if (!is_stream) unlink(temporary_.c_str());
    fail_to_write(path, cause);
  }
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)), temporary_(std::exchange(other.temporary_, {})) {}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write(path_, errno);
  temporary_.clear();
}

void make_folder(const std::string& path) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output path is empty; name a folder");
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_directory(path, error)) {
    fail(ErrorCode::kIo, path, ": this is a file; name a folder for the outputs");
  }
  fs::create_directories(path, error);
  if (error) fail_to_write(path, error.value());
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  // Neither need exist yet.
  return fs::equivalent(a, b, error) || (!resolved(a).empty() && resolved(a) == resolved(b));
}

}  // namespace samebit
