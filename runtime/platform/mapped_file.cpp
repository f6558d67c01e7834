#include "runtime/platform/mapped_file.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "runtime/base/failure.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/base/near_name.hpp"

// Both have the same functions. They are inline, since a library that has to be small calls most only once.
#if defined(_WIN32)
#include "runtime/platform/files_windows.hpp"
#else
#include "runtime/platform/files_posix.hpp"
#endif

namespace samebit {
namespace {

/// `name` is missing from `folder`, which is empty or ends in a slash. Prefers a match that mends the path.
std::string suggest_path(const std::string& folder, const std::string& name, const std::string& rest) {
  const std::vector<std::string> matches = near_names(name, files::names_in(folder));
  for (const std::string& match : matches) {
    const std::string mended = text(folder, match, rest);
    if (files::exists(mended)) return text("; did you mean \"", mended, "\"?");
  }
  return matches.empty() ? "" : text("; did you mean \"", folder, matches.front(), "\"?");
}

[[noreturn]] void fail_to_read(const std::string& path, int cause) {
  if (cause == ENOENT || cause == ENOTDIR) fail(ErrorCode::kNotFound, path, ": ", explain_missing_path(path));
  fail(cause == ENOMEM ? ErrorCode::kOutOfMemory : ErrorCode::kIo, path,
       ": cannot be read: ", std::generic_category().message(cause));
}

}  // namespace

std::string explain_missing_path(const std::string& path) {
  for (size_t begin = files::first_name(path); begin != std::string::npos;) {
    const size_t end = std::min(path.find_first_of(files::kSlash, begin), path.size());
    const std::string part = path.substr(0, end);
    const bool is_last = end == path.size();
    files::Status status;
    if (!status.read_entry(part)) {
      return (is_last ? "no such file" : text("the folder \"", part, "\" does not exist")) +
             suggest_path(path.substr(0, begin), part.substr(begin), path.substr(end));
    }
    if (!status.read_target(part)) return text("\"", part, "\" is a link whose target does not exist");
    if (!is_last && !status.is_folder()) return text("\"", part, "\" is a file, not a folder");
    begin = path.find_first_not_of(files::kSlash, end);
  }
  return "no such file";
}

MappedFile map_file(const std::string& path) {
  if (path.empty()) fail(ErrorCode::kNotFound, "the path is empty; name a file");
  if (path.find('\0') != std::string::npos) fail(ErrorCode::kNotFound, "a path contains a NUL character");
  const files::Reader file(path);
  files::Status status;
  if (!file.read_status(status)) fail_to_read(path, errno);
  if (status.is_folder()) fail(ErrorCode::kIo, path, ": this is a folder; name a file in it");
  if (!status.is_file()) fail(ErrorCode::kIo, path, ": this is a pipe or a device; save it to a file");
  require_within(Limit::kFileBytes, status.size(), path, ": the file has ", status.size(), " bytes");
  const auto size = static_cast<size_t>(status.size());
  if (size == 0) {
    fail(ErrorCode::kInvalidModel, path, ": the file is empty; the download or export that made it failed");
  }

  void* address = nullptr;
  if (!file.map(size, address)) fail_to_read(path, errno);
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { files::unmap(mapping, size); })};
}

}  // namespace samebit
