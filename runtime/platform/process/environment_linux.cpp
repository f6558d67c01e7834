#include "runtime/platform/process/environment.hpp"

#include <cstdlib>

#include "runtime/platform/system.hpp"

namespace samebit {

std::string from_environment(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): samebit sets no variable.
  return value != nullptr && *value != 0 ? value : otherwise;
}

std::string temporary_folder() { return from_environment("TMPDIR", "/tmp"); }

std::string usual_python() { return "python3"; }

std::string how_to_install_ffmpeg() {
  return "On Debian and Ubuntu, install it with `sudo apt-get install ffmpeg`.";
}

bool has_numbered_cameras() { return true; }

// A board gives its name in its device tree, and a PC its processor's in /proc/cpuinfo.
std::string machine_name() {
  const std::string board = read_setting("/proc/device-tree/model").c_str();
  const std::string cpus = read_setting("/proc/cpuinfo");
  const size_t line = cpus.find("model name");
  if (!board.empty() || line == cpus.npos) return board.empty() ? "unknown" : board;
  const size_t start = cpus.find(": ", line) + 2;
  return cpus.substr(start, cpus.find('\n', start) - start);
}

}  // namespace samebit
