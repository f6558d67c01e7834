#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

/// What mapped_file.cpp needs of a system. A function that fails sets errno.
namespace samebit::files {

inline constexpr char kSlash = '/';

/// Where a path's first name begins, after its root.
inline size_t first_name(const std::string& path) { return path.find_first_not_of(kSlash); }

inline bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

[[gnu::always_inline]] inline std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.empty() ? "." : folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string name = entry->d_name;
    if (name != "." && name != "..") names.push_back(name);
  }
  return names;
}

struct Status {
  struct stat fields {};

  /// Of a link itself, and of what it leads to.
  bool read_entry(const std::string& path) { return lstat(path.c_str(), &fields) == 0; }
  bool read_target(const std::string& path) { return stat(path.c_str(), &fields) == 0; }

  bool is_folder() const { return S_ISDIR(fields.st_mode); }
  bool is_file() const { return S_ISREG(fields.st_mode); }
  uint64_t size() const { return static_cast<uint64_t>(fields.st_size); }
};

class Reader {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit Reader(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ~Reader() {
    if (file_ >= 0) close(file_);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// Also fails if the file could not be opened.
  bool read_status(Status& status) const { return file_ >= 0 && fstat(file_, &status.fields) == 0; }

  bool map(size_t size, void*& address) const {
    address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_, 0);
    return address != MAP_FAILED;
  }

 private:
  int file_;
};

inline void unmap(void* address, size_t size) { munmap(address, size); }

}  // namespace samebit::files
