#include "runtime/platform/atomic_file.hpp"

#include <atomic>
#include <cerrno>
#include <utility>

#include "runtime/base/failure.hpp"
#include "runtime/platform/files_windows.hpp"
#include "runtime/platform/paths.hpp"
#include "runtime/platform/temporaries.hpp"
#include "runtime/platform/win32.hpp"

namespace samebit {
namespace {

[[noreturn]] void fail_by_last_error(const std::string& path) {
  fail_to_write(path, win32::errno_of(GetLastError()));
}

/// Has the file deleted when it is closed, however the process ends, or takes that back.
void set_doomed(int file, bool is_doomed) {
  FILE_DISPOSITION_INFO disposition{is_doomed};
  SetFileInformationByHandle(LongToHandle(file), FileDispositionInfo, &disposition, sizeof disposition);
}

}  // namespace

void AtomicFile::create() {
  if (path_.empty()) fail(ErrorCode::kInvalidArgument, "the output path is empty; name a file");
  // Even a look at a named pipe would use up its connection.
  is_stream_ = win32::native_path(path_).starts_with(LR"(\\.\)");
  if (files::Status old; !is_stream_ && old.read_target(path_)) {
    if (old.is_folder()) fail(ErrorCode::kIo, path_, ": this is a folder; name a file to write");
    is_stream_ = !old.is_file();
    // A link keeps pointing where it did, at the new contents.
    if (!is_stream_ && old.read_entry(path_) &&
        (old.fields.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0)
      path_ = full_path(path_);
  } else if (!is_stream_ && (errno == EINVAL || errno == ENAMETOOLONG)) {
    fail(ErrorCode::kIo, path_, R"(: cannot be written: the name is too long, or has one of < > : " | ? *)");
  }
  if (!is_stream_) return take_hidden_name();
  win32::Handle stream = win32::open(path_, GENERIC_WRITE);
  if (!stream) fail_by_last_error(path_);
  file_ = HandleToLong(stream.release());
}

void AtomicFile::append(std::initializer_list<std::span<const std::byte>> parts) {
  for (const std::span<const std::byte> part : parts) {
    if (!win32::write_all(LongToHandle(file_), part)) fail_by_last_error(path_);
  }
}

void AtomicFile::finish() {
  // Otherwise a power cut could leave the new name on an empty file.
  if (!is_stream_ && !FlushFileBuffers(LongToHandle(file_))) fail_by_last_error(path_);
  if (is_stream_) close();
}

AtomicFile::~AtomicFile() {
  if (file_ >= 0) CloseHandle(LongToHandle(file_));
  if (hidden_.empty()) return;
  DeleteFileW(win32::native_path(hidden_).c_str());
  forget_temporary(hidden_);
}

void AtomicFile::take_hidden_name() {
  static constinit std::atomic<int> counter = 0;
  const SignalsHeld held;
  while (hidden_.empty()) {
    std::string name =
        to_path(path_)
            .replace_filename(to_path(text(".samebit-", GetCurrentProcessId(), "-", counter++, ".tmp")))
            .string();
    if (win32::Handle file = win32::open(name, GENERIC_WRITE | DELETE, CREATE_NEW)) {
      file_ = HandleToLong(file.release());
      hidden_ = std::move(name);
    } else if (GetLastError() != ERROR_FILE_EXISTS) {
      fail_by_last_error(path_);
    }
  }
  note_temporary(hidden_);
  set_doomed(file_, true);
}

void AtomicFile::close() {
  if (file_ < 0) return;
  // If this fails where the file was doomed, the file is gone, and so `commit` fails.
  if (!is_stream_) set_doomed(file_, false);
  CloseHandle(LongToHandle(std::exchange(file_, -1)));
}

void AtomicFile::commit() {
  const SignalsHeld held;
  close();
  if (hidden_.empty()) return;
  const std::wstring from = win32::native_path(hidden_), to = win32::native_path(path_);
  // Virus scanners and indexers keep a new file open for a moment.
  constexpr int kTries = 20, kPauseMilliseconds = 50;
  for (int tries = 1; !MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING); ++tries) {
    const int cause = win32::errno_of(GetLastError());
    if (cause != EACCES && cause != EBUSY) fail_to_write(path_, cause);
    if (tries == kTries)
      fail(ErrorCode::kIo, path_, ": cannot be replaced: it is read-only, or another program has it open");
    Sleep(kPauseMilliseconds);
  }
  forget_temporary(std::exchange(hidden_, {}));
}

}  // namespace samebit
