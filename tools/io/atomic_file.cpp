#include "tools/io/atomic_file.hpp"

#include <filesystem>
#include <system_error>

#include "runtime/base/failure.hpp"

namespace samebit {

namespace fs = std::filesystem;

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
