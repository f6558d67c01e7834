#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "tests/fuzz/target.hpp"

namespace samebit::fuzz {

/// A temporary folder, for the readers that take a path.
class Folder {
 public:
  Folder() {
    std::string name = std::filesystem::temp_directory_path() / "samebit-fuzz-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) report_fault("cannot make " + name);
    path_ = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  /// Returns the file's whole path.
  std::filesystem::path write(const std::string& name, std::string_view content) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << content;
    return file;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace samebit::fuzz
