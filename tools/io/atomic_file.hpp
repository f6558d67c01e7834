#pragma once

#include <string>

#include "runtime/platform/atomic_file.hpp"

/// What the tools need to write files, besides AtomicFile itself.
namespace samebit {

/// Makes a folder and its parents, unless it exists.
void make_folder(const std::string& path);

/// Whether both paths exist and are one file.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace samebit
