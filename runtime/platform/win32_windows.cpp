#include "runtime/platform/win32.hpp"

#include <algorithm>
#include <cerrno>

namespace samebit::win32 {
namespace {

/// One call reads or writes no more than this, which its 32-bit count can hold.
constexpr size_t kLargestTransfer = size_t{1} << 24;

}  // namespace

std::wstring to_utf16(std::string_view utf8) {
  std::wstring utf16(utf8.size(), 0);
  const int size = static_cast<int>(utf8.size());
  utf16.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, utf16.data(), size));
  return utf16;
}

std::string to_utf8(std::wstring_view utf16) {
  std::string utf8(3 * utf16.size(), 0);
  const int size = static_cast<int>(utf16.size());
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, utf16.data(), size, utf8.data(), 3 * size, nullptr, nullptr));
  return utf8;
}

std::wstring native_path(const std::string& path) {
  constexpr size_t kLongestFolder = MAX_PATH - 12;
  const std::wstring given = to_utf16(path);
  const std::wstring full = filled_by(
      [&](wchar_t* buffer, DWORD size) { return GetFullPathNameW(given.c_str(), size, buffer, nullptr); });
  if (full.size() < kLongestFolder || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)"))
    return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

int errno_of(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_BAD_PATHNAME:
    case ERROR_INVALID_NAME: return EINVAL;
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA: return EPIPE;
    default: return EIO;
  }
}

Handle open(const std::string& path, DWORD access, DWORD creation, DWORD flags) {
  const HANDLE file =
      CreateFileW(native_path(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  nullptr, creation, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return Handle(file == INVALID_HANDLE_VALUE ? nullptr : file);
}

bool read_all(HANDLE file, std::span<std::byte> bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    if (!ReadFile(file, bytes.data(), std::min(bytes.size(), kLargestTransfer), &count, nullptr))
      return false;
    // From a pipe, this is only a write of nothing.
    if (count == 0 && GetFileType(file) != FILE_TYPE_PIPE) {
      SetLastError(ERROR_HANDLE_EOF);
      return false;
    }
  }
  return true;
}

bool write_all(HANDLE file, std::span<const std::byte> bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    if (!WriteFile(file, bytes.data(), std::min(bytes.size(), kLargestTransfer), &count, nullptr))
      return false;
  }
  return true;
}

}  // namespace samebit::win32
