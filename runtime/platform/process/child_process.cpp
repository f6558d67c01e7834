#include "runtime/platform/process/child_process.hpp"

#include <filesystem>
#include <random>
#include <system_error>

#include "runtime/base/failure.hpp"
#include "runtime/platform/paths.hpp"
#include "runtime/platform/temporaries.hpp"

namespace samebit {

std::optional<std::string> ChildProcess::read_line() const {
  std::string line;
  for (uint8_t c = 0; read({&c, 1}); line += static_cast<char>(c)) {
    if (c == '\n') return line;
  }
  return std::nullopt;
}

std::string make_unique_folder(const std::string& prefix) {
  const SignalsHeld held;
  // Unlike mkdtemp, this leaves the permissions to the umask, since the folder may be there to stay.
  for (std::random_device random;;) {
    const std::string path = text(prefix, random());
    std::error_code error;
    if (std::filesystem::create_directory(to_path(path), error)) {
      note_temporary(path);
      return path;
    }
    if (error && error != std::errc::file_exists)
      fail(ErrorCode::kIo, path, " cannot be made: ", error.message());
  }
}

}  // namespace samebit
