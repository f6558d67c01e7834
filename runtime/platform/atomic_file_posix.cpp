#include "runtime/platform/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "runtime/base/failure.hpp"
#include "runtime/platform/temporaries.hpp"

namespace samebit {
namespace {

namespace fs = std::filesystem;

/// The only way for an unprivileged process to link a file that has no name.
constexpr const char* kOpenFiles = "/proc/thread-self/fd/";

/// Returns -1 where that cannot be done.
int create_unnamed_beside([[maybe_unused]] const std::string& path) {
#if defined(O_TMPFILE)
  if (access(kOpenFiles, X_OK) == 0)
    return open(fs::path(path).replace_filename(".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
  return -1;
}

bool link_as(int file, const std::string& path) {
  return linkat(AT_FDCWD, text(kOpenFiles, file).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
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

void AtomicFile::create() {
  const std::string path = path_;
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output path is empty; name a file");
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno == ENAMETOOLONG) fail_to_write(path, errno);
  if (exists && S_ISDIR(old.st_mode)) fail(ErrorCode::kIo, path, ": this is a folder; name a file to write");
  is_stream_ = exists && !S_ISREG(old.st_mode);
  // A link keeps pointing where it did, at the new contents.
  if (exists && !is_stream_ && fs::is_symlink(path)) path_ = fs::canonical(path);

  file_ = is_stream_ ? open(path.c_str(), O_WRONLY | O_CLOEXEC) : create_unnamed_beside(path_);
  if (file_ < 0 && is_stream_) fail_to_write(path, errno);
  if (file_ < 0) take_hidden_name();
  if (exists && !is_stream_) fchmod(file_, old.st_mode & 0777);
}

void AtomicFile::append(std::initializer_list<std::span<const std::byte>> parts) {
  if (const int cause = write_all(file_, parts)) fail_to_write(path_, cause);
}

void AtomicFile::finish() {
  // Otherwise a power cut could leave the new name on an empty file.
  if (!is_stream_ && fsync(file_) != 0) fail_to_write(path_, errno);
  const bool is_unnamed = !is_stream_ && hidden_.empty();
  if (!is_unnamed && ::close(std::exchange(file_, -1)) != 0) fail_to_write(path_, errno);
}

AtomicFile::~AtomicFile() {
  if (file_ >= 0) ::close(file_);
  if (hidden_.empty()) return;
  unlink(hidden_.c_str());
  forget_temporary(hidden_);
}

void AtomicFile::take_hidden_name() {
  static constinit std::atomic<int> counter = 0;
  const SignalsHeld held;
  const bool creates = file_ < 0;
  while (hidden_.empty()) {
    std::string name = fs::path(path_).replace_filename(text(".samebit-", getpid(), "-", counter++, ".tmp"));
    // Unlike mkstemp, this honours the umask.
    if (creates) file_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (creates ? file_ >= 0 : link_as(file_, name)) {
      hidden_ = std::move(name);
    } else if (errno != EEXIST) {
      fail_to_write(path_, errno);
    }
  }
  note_temporary(hidden_);
}

void AtomicFile::close() {
  if (file_ < 0) return;
  take_hidden_name();
  ::close(std::exchange(file_, -1));
}

void AtomicFile::commit() {
  const SignalsHeld held;
  // A link cannot replace a file, so where there is one, the new one has a hidden name for an instant.
  if (file_ >= 0 && !link_as(file_, path_)) take_hidden_name();
  if (!hidden_.empty() && rename(hidden_.c_str(), path_.c_str()) != 0) fail_to_write(path_, errno);
  forget_temporary(std::exchange(hidden_, {}));
  if (file_ >= 0) ::close(std::exchange(file_, -1));
}

}  // namespace samebit
