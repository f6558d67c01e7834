#pragma once

#include <filesystem>
#include <string>

/// What systems make of a path.
namespace samebit {

#if defined(_WIN32)
std::filesystem::path to_path(const std::string& utf8);
std::string full_path(const std::string& path);
bool is_device_name(const std::string& name);
#else
/// Every string must become a std::filesystem::path through this: on Windows, the constructor does not take
/// it for UTF-8. `string()` gives UTF-8 back.
inline std::filesystem::path to_path(const std::string& utf8) { return utf8; }

/// Absolute, and with the links followed in as much of it as exists. Empty if that cannot be done.
inline std::string full_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

/// Whether a file cannot have this name in any folder, as on Windows with "aux.npy".
inline bool is_device_name(const std::string& /*name*/) { return false; }
#endif

}  // namespace samebit
