#include "tools/io/paths.hpp"

#include <algorithm>
#include <filesystem>
#include <locale>
#include <system_error>

#include "runtime/base/failure.hpp"
#include "runtime/platform/paths.hpp"
#include "tools/text/words.hpp"

namespace samebit {

namespace fs = std::filesystem;

void make_folder(const std::string& path) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output path is empty; name a folder");
  std::error_code error;
  if (fs::exists(to_path(path), error) && !is_folder(path)) {
    fail(ErrorCode::kIo, path, ": this is a file; name a folder for the outputs");
  }
  const fs::path folder = to_path(path);
  if (folder.has_root_name() && !fs::exists(folder.root_path(), error))
    fail(ErrorCode::kNotFound, path, ": cannot be written: there is no drive ", folder.root_name().string());
  fs::create_directories(folder, error);
  if (error) fail_to_write(path, error.default_error_condition().value());
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  const fs::path full = to_path(full_path(a));
  return fs::equivalent(to_path(a), to_path(b), error) || (!full.empty() && full == to_path(full_path(b)));
}

std::string path_in(const std::string& folder, const std::string& name) {
  return (to_path(folder) / to_path(name)).string();
}

std::string extension_of(const std::string& path) { return lower_case(to_path(path).extension().string()); }

std::string unique_name(const std::string& stem, std::set<std::string>& taken) {
  std::string unique = stem;
  for (int number = 2; !taken.insert(lower_case(unique)).second; ++number) unique = text(stem, "_", number);
  return unique;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(to_path(path), ignored);
}

std::vector<std::string> list_folder(const std::string& folder) {
  const auto key = [](const std::string& name) {
    std::string padded;
    for (size_t i = 0, end = 0; i < name.size(); i = end) {
      end = std::max(i + 1, std::min(name.size(), name.find_first_not_of("0123456789", i)));
      const bool is_number = std::isdigit(name[i], std::locale::classic());
      padded += std::string(is_number && end - i < 20 ? 20 - (end - i) : 0, '0') + name.substr(i, end - i);
    }
    return padded;
  };
  std::error_code error;
  std::vector<std::pair<std::string, std::string>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(to_path(folder), error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.')) entries.emplace_back(key(name), entry.path().string());
  }
  if (error) fail(ErrorCode::kIo, folder, ": ", error.message());
  std::sort(entries.begin(), entries.end());
  std::vector<std::string> paths;
  paths.reserve(entries.size());
  for (auto& entry : entries) paths.push_back(std::move(entry.second));
  return paths;
}

}  // namespace samebit
