#pragma once

#include <set>
#include <string>
#include <vector>

/// Paths and folders.
namespace samebit {

/// Makes a folder and its parents, unless it exists.
void make_folder(const std::string& path);

/// Whether both paths lead to one file, which need not exist yet.
bool is_same_file(const std::string& a, const std::string& b);

/// The path of `name` in `folder`.
std::string path_in(const std::string& folder, const std::string& name);

/// With its dot, and in lower case: cameras and memory cards write ".JPG".
std::string extension_of(const std::string& path);

/// The stem, with a number if need be. `taken` ignores case, as some file systems do, and gains the result.
std::string unique_name(const std::string& stem, std::set<std::string>& taken);

bool is_folder(const std::string& path);
/// The visible entries of a folder, in the order of their names, with numbers in them taken by value.
std::vector<std::string> list_folder(const std::string& folder);

}  // namespace samebit
