#pragma once

#include <filesystem>
#include <string>

#include "tools/text/words.hpp"

namespace samebit {

/// With its dot, and in lower case: cameras and memory cards write ".JPG".
inline std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

}  // namespace samebit
