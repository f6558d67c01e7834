#include "runtime/platform/mapped_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/base/near_name.hpp"

namespace samebit {
namespace {

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.empty() ? "." : folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string name = entry->d_name;
    if (name != "." && name != "..") names.push_back(name);
  }
  return names;
}

/// `name` is missing from `folder`, which is empty or ends in a slash. Prefers a match that mends the path.
std::string suggest_path(const std::string& folder, const std::string& name, const std::string& rest) {
  const std::vector<std::string> near = near_names(name, list_folder(folder));
  for (const std::string& match : near) {
    const std::string mended = text(folder, match, rest);
    if (access(mended.c_str(), F_OK) == 0) return text("; did you mean \"", mended, "\"?");
  }
  return near.empty() ? "" : text("; did you mean \"", folder, near.front(), "\"?");
}

[[noreturn]] void fail_to_read(const std::string& path, int cause) {
  if (cause == ENOENT || cause == ENOTDIR) fail(ErrorCode::kNotFound, path, ": ", explain_missing_path(path));
  fail(cause == ENOMEM ? ErrorCode::kOutOfMemory : ErrorCode::kIo, path,
       ": cannot be read: ", std::generic_category().message(cause));
}

}  // namespace

std::string explain_missing_path(const std::string& path) {
  for (size_t begin = path.find_first_not_of('/'); begin != std::string::npos;) {
    const size_t end = std::min(path.find('/', begin), path.size());
    const std::string part = path.substr(0, end);
    const bool is_last = end == path.size();
    struct stat status {};
    if (lstat(part.c_str(), &status) != 0) {
      return (is_last ? "no such file" : text("the folder \"", part, "\" does not exist")) +
             suggest_path(path.substr(0, begin), part.substr(begin), path.substr(end));
    }
    if (stat(part.c_str(), &status) != 0) return text("\"", part, "\" is a link whose target does not exist");
    if (!is_last && !S_ISDIR(status.st_mode)) return text("\"", part, "\" is a file, not a folder");
    begin = path.find_first_not_of('/', end);
  }
  return "no such file";
}

MappedFile map_file(const std::string& path) {
  if (path.empty()) fail(ErrorCode::kNotFound, "the path is empty; name a file");
  if (path.find('\0') != std::string::npos) fail(ErrorCode::kNotFound, "a path contains a NUL character");
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_to_read(path, errno);
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::kIo, path, ": this is a folder; name a file in it");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kIo, path, ": this is a pipe or a device; save it to a file");
  if (status.st_size == 0) {
    fail(ErrorCode::kInvalidModel, path, ": the file is empty; the download or export that made it failed");
  }

  const auto size = static_cast<size_t>(status.st_size);
  require_within(Limit::kFileBytes, size, path, ": the file has ", size, " bytes");
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) fail_to_read(path, errno);
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); })};
}

}  // namespace samebit
