#pragma once

#include <cerrno>
#include <memory>
#include <string>
#include <vector>

#include "runtime/platform/win32.hpp"

/// What files_posix.hpp has, for Windows.
namespace samebit::files {

inline constexpr const char* kSlash = "/\\";

/// Windows lets nobody replace or move a mapped file, nor its folder. So files up to this size are copied.
inline constexpr size_t kLargestCopy = size_t{256} << 20;

/// The root is a drive, as in C:\, or two names after two slashes, as in \\server\share and \\?\C:.
inline size_t first_name(const std::string& path) {
  size_t root = path.size() >= 2 && path[1] == ':' ? 2 : 0;
  if (path.find_first_not_of(kSlash) == 2) {
    const size_t server_end = path.find_first_of(kSlash, 2);
    root = path.find_first_of(kSlash, path.find_first_not_of(kSlash, server_end));
  }
  return path.find_first_not_of(kSlash, root);
}

inline bool succeeds(bool outcome) {
  if (!outcome) errno = win32::errno_of(GetLastError());
  return outcome;
}

inline std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  WIN32_FIND_DATAW entry;
  const HANDLE listing = FindFirstFileW(win32::native_path(folder + "*").c_str(), &entry);
  if (listing == INVALID_HANDLE_VALUE) return names;
  const std::unique_ptr<void, decltype(&FindClose)> closer(listing, FindClose);
  do {
    const std::string name = win32::to_utf8(entry.cFileName);
    if (name != "." && name != "..") names.push_back(name);
  } while (FindNextFileW(listing, &entry));
  return names;
}

struct Status {
  BY_HANDLE_FILE_INFORMATION fields{};
  bool is_device = false;

  bool read_from(const win32::Handle& file) {
    if (!succeeds(file != nullptr)) return false;
    is_device = GetFileType(file.get()) != FILE_TYPE_DISK;
    return is_device || succeeds(GetFileInformationByHandle(file.get(), &fields));
  }

  bool read_entry(const std::string& path) {
    return read_from(win32::open(path, 0, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT));
  }
  bool read_target(const std::string& path) { return read_from(win32::open(path, 0)); }

  bool is_folder() const { return !is_device && (fields.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0; }
  bool is_file() const { return !is_device && !is_folder(); }
  uint64_t size() const { return uint64_t{fields.nFileSizeHigh} << 32 | fields.nFileSizeLow; }
};

inline bool exists(const std::string& path) { return Status().read_target(path); }

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(win32::open(path, GENERIC_READ)) {}

  bool read_status(Status& status) const { return status.read_from(file_); }

  bool map(size_t size, void*& address) const {
    const bool copies = size <= kLargestCopy;
    // Without a file, this makes plain memory, which is freed in the same way.
    const win32::Handle section(CreateFileMappingW(copies ? INVALID_HANDLE_VALUE : file_.get(), nullptr,
                                                   copies ? PAGE_READWRITE : PAGE_READONLY, size >> 32,
                                                   static_cast<DWORD>(size), nullptr));
    if (!succeeds(section != nullptr)) return false;
    address = MapViewOfFile(section.get(), copies ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, size);
    if (!succeeds(address != nullptr)) return false;
    if (!copies || succeeds(win32::read_all(file_.get(), {static_cast<std::byte*>(address), size})))
      return true;
    UnmapViewOfFile(address);
    return false;
  }

 private:
  win32::Handle file_;
};

inline void unmap(void* address, size_t /*size*/) { UnmapViewOfFile(address); }

}  // namespace samebit::files
