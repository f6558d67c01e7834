#pragma once

#include <string>

namespace samebit {

/// Opens a shared library for good, and finds a function in it. If that fails, returns null and sets `cause`.
void* load_symbol(const char* library, const char* name, std::string& cause);

/// Whether this process is a fork of the one that first asked.
bool is_forked();

/// 0 where there is no such file. Fails on a folder, a pipe or a device.
size_t size_of_file(const std::string& path);

/// A folder for samebit in the user's cache, which is made if it can be. Empty if the user has no cache.
std::string cache_folder(const char* name);

/// The start of a small file under /proc or /sys, or nothing.
std::string read_setting(const std::string& path);

}  // namespace samebit
