#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

/// What the files for Windows share. All text in samebit is UTF-8, and becomes UTF-16 only for a call.
namespace samebit::win32 {

std::wstring to_utf16(std::string_view utf8);
std::string to_utf8(std::wstring_view utf16);

/// The text from a function that fills a buffer, and that returns the size it needs if the buffer is too
/// small. Empty if it fails.
template <class Fill>
std::wstring filled_by(const Fill& fill) {
  for (std::wstring buffer(MAX_PATH, 0);;) {
    const DWORD size = fill(buffer.data(), static_cast<DWORD>(buffer.size()));
    if (size < buffer.size()) return buffer.substr(0, size);
    buffer.resize(size + 1);
  }
}

/// Absolute, and with the prefix that lifts the limit of 260 characters if it needs that.
std::wstring native_path(const std::string& path);

/// The nearest errno to a code from GetLastError, so that messages are those of other systems.
int errno_of(DWORD error);

struct CloseIt {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseIt>;

/// Opens a file or a folder, which others may still read, write and delete. Null if that fails.
Handle open(const std::string& path, DWORD access, DWORD creation = OPEN_EXISTING, DWORD flags = 0);

/// These return false on a failure, or at the end of the file or the pipe.
bool read_all(HANDLE file, std::span<std::byte> bytes);
bool write_all(HANDLE file, std::span<const std::byte> bytes);

}  // namespace samebit::win32
